import numpy as np
import pytest
import torch as th
from sb3_contrib import TRPO, RecurrentPPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_vec_env

from sb3_fruitbot import GmmCnnLstmPolicy, GmmCnnPolicy, make_procgen_vec_env
from sb3_fruitbot.networks.value_heads import GatedLinearHead
from tests.helpers import TINY_IMPALA, LotteryEnv, weights

TOY = {"features_extractor_class": "flatten", "net_arch": [16]}


@pytest.mark.parametrize(
    ("algorithm", "policy", "options"),
    [(PPO, "GmmCnnPolicy", {}), (RecurrentPPO, GmmCnnLstmPolicy, {"lstm_hidden_size": 8})],
)
def test_mixture_recovers_both_peaks(algorithm, policy, options):
    env = make_vec_env(LotteryEnv, 8)
    model = algorithm(policy, env, 0.02, n_steps=16, batch_size=128, policy_kwargs={**TOY, **options}, seed=0).learn(3072)
    mixture = model.policy.predict_mixture(np.ones(1, np.float32))
    below = mixture.cdf(th.tensor([[-2.5], [-1.5], [2.5], [3.5]])).flatten()
    assert below[1] - below[0] == pytest.approx(0.5, abs=0.15)
    assert below[3] - below[2] == pytest.approx(0.5, abs=0.15)


def test_baseline_is_the_mixtures_mean():
    policy = PPO(GmmCnnPolicy, LotteryEnv(), policy_kwargs={**TOY, "n_components": 3}).policy
    observations = th.rand(4, 1)
    mixture = policy.predict_mixture(observations.numpy())
    assert mixture.component_distribution.loc.shape == (4, 3)
    th.testing.assert_close(policy.predict_values(observations).flatten(), mixture.mean)


@pytest.mark.parametrize("algorithm", [A2C, TRPO])
def test_mixture_refuses_an_algorithm_that_cannot_train_it(algorithm):
    with pytest.raises(RuntimeError, match="would learn no mixture"):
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
