import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor

from sb3_fruitbot import ImpalaCNN, VecTimedActions, make_procgen_vec_env
from sb3_fruitbot.ppo.base import NonFiniteLossError
from sb3_fruitbot.ppo.objectives import drac_loss
from sb3_fruitbot.ppo.update import clipped_policy_loss
from tests.helpers import TINY_IMPALA, LotteryEnv, weights

IMPALA = {**TINY_IMPALA, "features_extractor_class": ImpalaCNN, "net_arch": []}


@pytest.fixture(params=[1, 2])
def n_threads(request, monkeypatch):
    # Several chunks in each minibatch.
    monkeypatch.setattr("sb3_fruitbot.ppo.update.SAMPLES_PER_THREAD", 25)
    th.set_num_threads(request.param)
    yield request.param
    th.set_num_threads(1)


def gradients_of_each_step(algorithm, policy, options, **settings):
    # Timed actions make episodes end inside the rollout, so the recurrent minibatches are padded.
    env = VecTimedActions(make_procgen_vec_env(n_envs=3))
    options = {**IMPALA, **options, "optimizer_class": th.optim.SGD}
    model = algorithm(policy, env, 0.1, n_steps=48, batch_size=72, n_epochs=2, policy_kwargs=options, seed=0, **settings)
    gradients = []
    generator = th.Generator().manual_seed(0)

    def record_and_replace(*_):
        gradients.append(th.cat([parameter.grad.flatten() for parameter in model.policy.parameters()]))
        # Both models take the same steps, so that rounding cannot grow from one minibatch to the next.
        for parameter in model.policy.parameters():
            parameter.grad.normal_(std=0.1, generator=generator)

    model.policy.optimizer.register_step_pre_hook(record_and_replace)
    model.learn(144)
    return th.stack(gradients), model.logger.name_to_value


@pytest.mark.parametrize(
    "settings", [{"ent_coef": 0.01, "clip_range_vf": 0.02, "clip_range": 0.001}, {"normalize_advantage": False}]
)
@pytest.mark.parametrize(
    ("algorithm", "stock", "ours", "options"),
    [
        (PPO, "CnnPolicy", "ProcgenCnnPolicy", {}),
        (RecurrentPPO, "CnnLstmPolicy", "ProcgenCnnLstmPolicy", {"lstm_hidden_size": 8}),
    ],
)
def test_chunked_gradients_equal_the_stock_ones(algorithm, stock, ours, options, settings, n_threads):
    actual, logs = gradients_of_each_step(algorithm, ours, options, **settings)
    # The stock LSTM's many small operations crawl on threads that share their cores with other tests.
    th.set_num_threads(1)
    expected, stock_logs = gradients_of_each_step(algorithm, stock, options, **settings)
    assert len(expected) == 4
    th.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    assert logs.keys() == stock_logs.keys()
    for key in logs.keys() - {"train/loss"}:
        assert logs[key] == pytest.approx(stock_logs[key], rel=1e-3, abs=1e-6), key


def test_each_thread_gets_its_own_samples_and_a_seed_still_gives_one_run(n_threads):
    def train():
        options = {**TINY_IMPALA, "recompute_advantages": True}
        model = PPO("ProcgenCnnPolicy", make_procgen_vec_env(n_envs=2), n_steps=32, n_epochs=2, policy_kwargs=options, seed=0)
        model.policy.features_extractor.register_forward_pre_hook(
            lambda *_: passes.add((threading.current_thread() is caller, th.get_num_threads()))
        )
        return weights(model.learn(64).policy)

    passes, caller = set(), threading.current_thread()
    assert th.equal(train(), train())
    assert passes == ({(True, 1)} if n_threads == 1 else {(True, 2), (False, 1)})
    with ThreadPoolExecutor() as pool:
        assert pool.submit(th.get_num_threads).result() == th.get_num_threads() == n_threads


@pytest.mark.parametrize("settings", [{}, {"target_kl": 1e-4}])
def test_continuous_actions_and_early_stopping_give_stock_weights(settings):
    options = {"features_extractor_class": FlattenExtractor}
    stock, ours = (
        PPO(policy, "Pendulum-v1", 0.003, n_steps=128, n_epochs=4, policy_kwargs=options, seed=0, **settings).learn(128)
        for policy in ("MlpPolicy", "ProcgenCnnPolicy")
    )
    th.testing.assert_close(weights(ours.policy), weights(stock.policy))
    assert ours._n_updates == stock._n_updates and (ours._n_updates < 4) == bool(settings)


def test_non_finite_loss_stops_before_the_weights_change():
    model = PPO("ProcgenCnnPolicy", LotteryEnv([np.inf]), n_steps=64, policy_kwargs={"features_extractor_class": "flatten"})
    before = weights(model.policy)
    with pytest.raises(NonFiniteLossError), np.errstate(invalid="ignore"):
        model.learn(64)
    assert th.equal(weights(model.policy), before)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_mixed_precision_is_for_training_only(device):
    options = {**TINY_IMPALA, "mixed_precision": True, "value_head": "gmm", "augmentation": "crop,flip"}
    model = PPO("ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=4, batch_size=4, policy_kwargs=options, device=device)
    seen = set()
    model.policy.features_extractor.register_forward_hook(lambda module, _, out: seen.add((module.training, out.dtype)))
    model.learn(4)
    assert {(False, th.bfloat16), (True, th.bfloat16)} <= seen and (True, th.float32) not in seen
    seen.clear()
    model.predict(model.env.reset())
    assert seen == {(False, th.float32)}


@pytest.mark.parametrize("has_instructions", [True, False])
def test_automatic_precision_follows_the_cpu_and_leaves_the_gradients_close(has_instructions, monkeypatch, n_threads):
    monkeypatch.setattr(th.cpu, "_is_avx512_bf16_supported", lambda: has_instructions)
    # Drawing one fixed action, both runs see the same rollouts.
    monkeypatch.setattr(th.distributions.Categorical, "sample", lambda self: th.arange(len(self.logits)))
    plain, automatic = (
        gradients_of_each_step(PPO, "ProcgenCnnPolicy", {"mixed_precision": flag})[0][0] for flag in (False, "auto")
    )
    assert th.equal(plain, automatic) != has_instructions
    assert th.cosine_similarity(plain, automatic, dim=0) > 0.95


def test_compiled_update_gives_the_same_weights(monkeypatch):
    graphs, real_compile = [], th.compile

    def trace_only(graph, inputs):
        graphs.append(graph)
        return graph.forward

    # The default back end needs a C++ compiler and a minute.
    monkeypatch.setattr(th, "compile", lambda function: real_compile(function, backend=trace_only))
    plain, compiled = (
        PPO("ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=4, batch_size=4, policy_kwargs=options, seed=0).learn(4)
        for options in (TINY_IMPALA, {**TINY_IMPALA, "torch_compile": True})
    )
    assert graphs and compiled.policy.state_dict().keys() == plain.policy.state_dict().keys()
    th.testing.assert_close(weights(compiled.policy), weights(plain.policy))


def test_losses_on_known_numbers():
    log_ratio = th.tensor([2.0, 2.0, 0.5]).log()
    assert clipped_policy_loss(log_ratio, th.tensor([1.0, -1, -1]), 0.2).tolist() == pytest.approx([-1.2, 2, 0.8])
    real, augmented = th.tensor([[0.5, 0.5]]).log().requires_grad_(), th.tensor([[0.25, 0.75]]).log()
    loss = drac_loss(real, th.tensor([1.0]), augmented, th.tensor([3.0]))
    assert loss.item() == pytest.approx(0.5 * np.log(4 / 3) + 2) and not loss.requires_grad
