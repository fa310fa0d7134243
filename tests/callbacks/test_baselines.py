import gymnasium as gym
import pytest
import torch as th
from stable_baselines3 import PPO
from torch import nn

from sb3_fruitbot import ImpalaCNN, LikeBaselinesCallback, ProcgenPPO, make, train
from tests.helpers import LotteryEnv


class TimesOut(gym.Wrapper):
    def step(self, action):
        observation, reward, *_ = self.env.step(action)
        return observation, reward, False, True, {}


def learn(env, callback, algorithm=PPO, **options):
    """From a critic that predicts 4, which plain gradient steps alone change."""
    policy_kwargs = {"features_extractor_class": "flatten", "net_arch": [], "optimizer_class": th.optim.SGD}
    model = algorithm("ProcgenCnnPolicy", env, n_steps=4, batch_size=4, gamma=0.5, policy_kwargs=policy_kwargs, **options)
    nn.init.constant_(model.policy.value_net.weight, 2)
    nn.init.constant_(model.policy.value_net.bias, 2)
    return model.learn(4, callback)


@pytest.mark.parametrize(("callback", "expected"), [(None, 1 + 0.5 * 4), (LikeBaselinesCallback(), 1)])
def test_a_timeout_ends_the_return(callback, expected):
    assert (learn(TimesOut(LotteryEnv([1])), callback).rollout_buffer.returns == expected).all()


@pytest.mark.parametrize(("callback", "expected"), [(None, -5), (LikeBaselinesCallback(), 13)])
def test_a_value_that_overshot_the_clip_is_pulled_back(callback, expected):
    options = {"clip_range_vf": 0.2, "learning_rate": 1.5, "vf_coef": 0.25, "max_grad_norm": 100, "n_epochs": 2}
    model = learn(LotteryEnv([1]), callback, **options)
    # Each step moves the value by 1.5 times its error: from 4 to -0.5, whose error is less than the clipped value's.
    assert model.policy.predict_values(th.ones(1, 1)).item() == pytest.approx(-0.5)
    # At 3 times, it moves from 4 to -5, which is worse than the clipped 3.8, and then to 13.
    model = learn(LotteryEnv([1]), callback, **options | {"learning_rate": 3})
    assert model.policy.predict_values(th.ones(1, 1)).item() == pytest.approx(expected)


def test_a_stock_policy_is_warned_of():
    with pytest.warns(UserWarning, match="clipped as in SB3"):
        PPO("MlpPolicy", LotteryEnv(), n_steps=4, batch_size=4, clip_range_vf=0.2).learn(4, LikeBaselinesCallback())


@pytest.mark.parametrize("policy", ["ProcgenCnnPolicy", "CnnPolicy"])
def test_the_paper_preset_starts_from_glorots_weights_and_sb3s_heads(policy):
    model, env = make(preset="paper", seed=0, overrides={"policy": policy, "n_envs": 4, "batch_size": 32})
    extractor = model.policy.features_extractor
    assert extractor.linear.weight.abs().max().item() == pytest.approx((6 / (2048 + 256)) ** 0.5, rel=1e-3)
    assert model.policy.action_net.weight.norm(dim=1).tolist() == pytest.approx([0.01] * 15)
    assert 0.1 < model.policy.extract_features(th.tensor(env.reset())).square().mean().sqrt() < 1
    assert model.get_vec_normalize_env().gamma == 0.99


@pytest.mark.parametrize(("side", "expected"), [(6, [2, 4, 5]), (5, [1, 3, 4])])
def test_pooling_is_padded_as_in_tensorflow(side, expected):
    space = gym.spaces.Box(0, 255, (3, side, side), "uint8")
    extractor = ImpalaCNN(space, like_tensorflow=True)
    assert extractor.cnn[1](th.arange(float(side)).expand(1, 1, side, side))[0, 0, 0].tolist() == expected
    assert extractor(th.zeros(1, *space.shape)).shape == (1, 256)


@pytest.mark.parametrize("preset", ["paper", "plr", "drac", "ppg", "cs182"])
def test_the_papers_presets_have_their_originals_options(preset):
    model, _ = make(preset=preset, overrides={"n_envs": 2, "n_steps": 4, "batch_size": 8})
    assert not model.bootstrap_timeouts
    assert model.take_larger_value_loss == (preset != "ppg") == (model.clip_range_vf is not None)
    assert model.normalize_advantage_per_rollout == (preset in ("plr", "drac", "ppg"))


@pytest.mark.parametrize("policy", ["ProcgenCnnPolicy", "MlpPolicy"])
def test_an_entry_can_end_the_return_at_a_timeout_under_any_policy(policy, in_tmp_path):
    entry = {"policy": policy, "policy_kwargs": {"features_extractor_class": "flatten"}, "bootstrap_timeouts": False}
    entry |= {"n_timesteps": 4, "n_steps": 4, "batch_size": 4, "evaluation": {"every": 0, "test_episodes": 1}}
    run = train(lambda: TimesOut(LotteryEnv([1])), preset=entry, verbose=0)
    assert run.model.rollout_buffer.returns == pytest.approx(1)


def test_the_larger_value_loss_is_an_option_of_the_algorithm():
    options = {"clip_range_vf": 0.2, "learning_rate": 3, "vf_coef": 0.25, "max_grad_norm": 100, "n_epochs": 2}
    model = learn(LotteryEnv([1]), None, ProcgenPPO, take_larger_value_loss=True, **options)
    assert model.policy.predict_values(th.ones(1, 1)).item() == pytest.approx(13)
