import numpy as np
import pytest
import torch as th
from sb3_contrib import TRPO, RecurrentPPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_vec_env

from sb3_fruitbot import (
    GmmCnnLstmPolicy,
    GmmCnnPolicy,
    ProcgenCnnPolicy,
    ProcgenPPO,
    RecurrentProcgenPPO,
    make_procgen_vec_env,
)
from sb3_fruitbot.networks.value_heads import CriticBatch, GatedLinearHead, GaussianMixtureHead
from tests.helpers import TINY_IMPALA, LotteryEnv, weights

TOY = {"features_extractor_class": "flatten", "net_arch": [16]}


@pytest.mark.parametrize(
    ("algorithm", "policy", "options"),
    [(PPO, "GmmCnnPolicy", {}), (RecurrentPPO, GmmCnnLstmPolicy, {"lstm_hidden_size": 8})],
)
@pytest.mark.slow
def test_mixture_recovers_both_peaks(algorithm, policy, options):
    env = make_vec_env(LotteryEnv, 8)
    model = algorithm(policy, env, 0.02, n_steps=16, batch_size=128, policy_kwargs={**TOY, **options}, seed=0).learn(3072)
    mixture = model.policy.predict_mixture(np.ones(1, np.float32))
    below = mixture.cdf(th.tensor([[-2.5], [-1.5], [2.5], [3.5]])).flatten()
    assert below[1] - below[0] == pytest.approx(0.5, abs=0.15)
    assert below[3] - below[2] == pytest.approx(0.5, abs=0.15)


def test_only_the_squared_error_of_the_mixtures_mean_reaches_the_layers_below():
    head, latent, returns = GaussianMixtureHead(4, 3), th.randn(5, 4, requires_grad=True), th.randn(5)
    values = head(latent).flatten()
    head.loss(CriticBatch(latent, values, returns, values, None)).sum().backward()
    th.testing.assert_close(latent.grad, 2 * (values - returns)[:, None] * head.linear.weight[0])
    assert head.linear.weight.grad.abs().sum(dim=1).min() > 0


def test_a_mixture_stored_without_its_mark_stays_as_it_was_when_stored_again():
    old, loaded, again = (GaussianMixtureHead(1, 2) for _ in range(3))
    old.linear.bias.data = th.tensor([th.tensor(3.0).log(), 0, 4, 8, 0, 0])
    loaded.load_state_dict({name: value for name, value in old.state_dict().items() if name.startswith("linear")})
    again.load_state_dict(loaded.state_dict())
    assert [head(th.zeros(1, 1)).item() for head in (loaded, again)] == pytest.approx([5, 5])


def test_baseline_is_the_mixtures_mean():
    policy = PPO(GmmCnnPolicy, LotteryEnv(), policy_kwargs={**TOY, "n_components": 3}).policy
    observations = th.rand(4, 1)
    mixture = policy.predict_mixture(observations.numpy())
    assert mixture.component_distribution.loc.shape == (4, 3)
    th.testing.assert_close(policy.predict_values(observations).flatten(), mixture.mean)


@pytest.mark.parametrize("algorithm", [A2C, TRPO])
def test_mixture_refuses_an_algorithm_that_cannot_train_it(algorithm):
    with pytest.raises(ValueError, match="value_head would have no effect"):
        algorithm(GmmCnnPolicy, LotteryEnv(), n_steps=128, policy_kwargs=TOY).learn(128)


def test_gated_head_weights_its_five_branches_by_softmax():
    head = PPO("ProcgenCnnPolicy", LotteryEnv(), policy_kwargs={**TOY, "value_head": "lbmdp"}).policy.value_net
    assert isinstance(head, GatedLinearHead)
    head.gate.bias.data = th.tensor([4.0, 3, 1, 1, 1]).log()
    head.branches.bias.data = th.tensor([10.0, 20, 0, 0, 0])
    assert head(th.zeros(1, 16)).item() == pytest.approx(10)


def test_every_head_trains_and_loads_in_a_fresh_process(tmp_path, python):
    env = make_procgen_vec_env(n_envs=2, seed=0)
    expected = []
    for algorithm, policy in ((PPO, "ProcgenCnnPolicy"), (RecurrentPPO, "ProcgenCnnLstmPolicy")):
        for head in ("fc", "gmm", "lbmdp"):
            options = {**TINY_IMPALA, "value_head": head, "optimizer_class": "muon"}
            model = algorithm(policy, env, n_steps=8, batch_size=16, n_epochs=1, policy_kwargs=options, seed=0)
            before = weights(model.policy.value_net)
            model.learn(16).save(tmp_path / f"{algorithm.__name__}_{head}")
            assert not th.equal(weights(model.policy.value_net), before)
            expected.append(f"{weights(model.policy).double().sum():.6f}")
    script = """
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
for algorithm in (PPO, RecurrentPPO):
    for head in ("fc", "gmm", "lbmdp"):
        model = algorithm.load(f"{algorithm.__name__}_{head}")
        model.predict(model.observation_space.sample())
        print(f"{th.nn.utils.parameters_to_vector(model.policy.parameters()).double().sum():.6f}")
"""
    assert python("-W", "error::UserWarning", "-c", script).split()[-6:] == expected


def test_policy_alone_saves_and_loads(tmp_path):
    policy = PPO("ProcgenCnnPolicy", LotteryEnv(), policy_kwargs={**TOY, "value_head": "gmm", "n_components": 2}).policy
    policy.save(tmp_path / "policy.pth")
    assert th.equal(weights(type(policy).load(tmp_path / "policy.pth")), weights(policy))


def test_stock_models_train_bit_for_bit_as_without_the_plugin(python):
    script = """
import sys, torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
def train():
    models = [A(p, "CartPole-v1", n_steps=64, n_epochs=2, seed=0).learn(128) for A, p in ((PPO, "MlpPolicy"), (RecurrentPPO, "MlpLstmPolicy"))]
    return th.cat([th.nn.utils.parameters_to_vector(model.policy.parameters()) for model in models])
without = train()
assert "sb3_fruitbot" not in sys.modules
import sb3_fruitbot
print(th.equal(train(), without))
"""  # noqa: E501
    assert python("-c", script).split()[-1] == "True"


def test_a_policy_that_is_saved_alone_keeps_every_option(tmp_path):
    options = {
        "augmentation": "gray,crop",
        "gray_p": 0.3,
        "drac_coef": 0.2,
        "recompute_advantages": True,
        "mixed_precision": True,
    }
    for algorithm, name, more in [(PPO, "GmmCnnPolicy", options), (RecurrentPPO, "GmmCnnLstmPolicy", {"lstm_hidden_size": 4})]:
        algorithm(name, make_procgen_vec_env(), policy_kwargs=TINY_IMPALA | more).policy.save(tmp_path / name)
    policy = GmmCnnPolicy.load(tmp_path / "GmmCnnPolicy")
    assert (policy.augmentation.names, policy.augmentation.gray_p, policy.objectives[0].weight) == (["gray", "crop"], 0.3, 0.2)
    assert policy.recompute_advantages and policy.mixed_precision
    assert GmmCnnLstmPolicy.load(tmp_path / "GmmCnnLstmPolicy").lstm_actor.hidden_size == 4


class OwnLoop(PPO):
    def train(self):
        self.policy.set_training_mode(True)
        samples = next(self.rollout_buffer.get())
        self.policy.evaluate_actions(samples.observations, samples.actions.flatten())


@pytest.mark.parametrize("algorithm", [A2C, OwnLoop])
@pytest.mark.parametrize("option", [{"augmentation": "crop"}, {"normalize_values": True}, {"recompute_advantages": True}])
def test_an_option_that_cannot_take_effect_is_an_error(algorithm, option):
    def learn(options):
        return algorithm(ProcgenCnnPolicy, make_procgen_vec_env(), n_steps=64, policy_kwargs=TINY_IMPALA | options).learn(1)

    assert learn({"augmentation": None}).num_timesteps == 64
    with pytest.raises(ValueError, match=f"{next(iter(option))} would have no effect"):
        learn(option)


@pytest.mark.parametrize(
    ("algorithm", "policy", "env", "advice"),
    [
        (PPO, "GmmCnnPolicy", "CartPole-v1", "use GmmMlpPolicy"),
        (PPO, "GmmCnnLstmPolicy", "fruitbot", "GmmCnnLstmPolicy unknown"),
        (PPO, GmmCnnLstmPolicy, "fruitbot", "is for RecurrentPPO"),
        (RecurrentPPO, "GmmCnnPolicy", "fruitbot", "GmmCnnPolicy unknown"),
        (ProcgenPPO, "CnnPolicy", "fruitbot", "needs a policy such as ProcgenCnnPolicy"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(algorithm, policy, env, advice):
    with pytest.raises(ValueError, match=advice):
        algorithm(policy, env, n_steps=64).learn(1)


@pytest.mark.parametrize(
    ("stock", "ours", "policy"), [(PPO, ProcgenPPO, "GmmMlpPolicy"), (RecurrentPPO, RecurrentProcgenPPO, "GmmCnnLstmPolicy")]
)
def test_our_algorithm_classes_train_as_the_stock_ones_do_with_our_policies(stock, ours, policy):
    first, second = (
        cls(policy, "CartPole-v1", n_steps=64, n_epochs=2, policy_kwargs=TOY, seed=0).learn(64) for cls in (stock, ours)
    )
    assert th.equal(weights(first.policy), weights(second.policy)) and first._n_updates == 2


def test_a_subclasss_own_evaluate_actions_is_trained_through():
    class NoCritic(ProcgenCnnPolicy):
        def evaluate_actions(self, *args):
            values, *rest = super().evaluate_actions(*args)
            return values.detach(), *rest

    model = PPO(NoCritic, "CartPole-v1", n_steps=64, policy_kwargs=TOY)
    before = weights(model.policy.value_net)
    assert th.equal(weights(model.learn(64).policy.value_net), before)
