import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env

from sb3_fruitbot.networks.value_heads import NormalizedValueHead, ValueHead
from sb3_fruitbot.ppo.advantages import add_reward_bonus
from tests.helpers import LotteryEnv

MLP = {"features_extractor_class": "mlp", "features_extractor_kwargs": {"layers": [16]}}


class Passing(ValueHead):
    def forward(self, latent):
        return latent


def finished_buffer(rewards, values, starts, last_values, dones):
    buffer = RolloutBuffer(len(rewards), spaces.Discrete(2), spaces.Discrete(2), "cpu", 0.8, 0.9, rewards.shape[1])
    buffer.rewards[:], buffer.values[:], buffer.episode_starts[:] = rewards, values, starts
    buffer.compute_returns_and_advantage(th.as_tensor(last_values), dones)
    return buffer


@given(st.integers(0, 1000), st.integers(1, 9))
def test_a_late_bonus_equals_one_that_was_there_before_gae(seed, n_steps):
    generator = np.random.default_rng(seed)
    rewards, values, bonus = generator.normal(size=(3, n_steps, 3))
    rest = values, generator.random((n_steps, 3)) < 0.3, generator.normal(size=3), generator.random(3) < 0.3
    early, late = finished_buffer(rewards + bonus, *rest), finished_buffer(rewards, *rest)
    add_reward_bonus(late, bonus)
    for name in ("rewards", "advantages", "returns"):
        np.testing.assert_allclose(getattr(late, name), getattr(early, name), atol=1e-5)


@pytest.mark.parametrize("recompute", [False, True])
def test_each_epoch_gets_the_advantages_of_its_own_critic(recompute):
    options = {
        "n_steps": 30,
        "batch_size": 90,
        "n_epochs": 3,
        "gamma": 0.9,
        "gae_lambda": 0.8,
        "learning_rate": 0.05,
        "seed": 0,
    }
    env = make_vec_env("CartPole-v1", 3)
    model = PPO("ProcgenCnnPolicy", env, policy_kwargs={**MLP, "recompute_advantages": recompute}, **options)
    matches, old_values = [], []

    def compare(*_):
        buffer = model.rollout_buffer
        with th.no_grad():
            values = model.policy.predict_values(th.tensor(buffer.observations).flatten(0, 1)).view(30, 3).numpy()
            last_values = model.policy.predict_values(th.tensor(model._last_obs))
        expected = finished_buffer(buffer.rewards, values, buffer.episode_starts, last_values, model._last_episode_starts)
        pairs = (buffer.advantages, expected.advantages), (buffer.returns, expected.returns)
        matches.append(all(np.allclose(ours, theirs, atol=1e-4) for ours, theirs in pairs))
        old_values.append(buffer.values.copy())

    model.policy.optimizer.register_step_pre_hook(compare)
    model.learn(90)
    assert matches == [True, recompute, recompute]
    assert np.array_equal(old_values[0], old_values[2])


def test_normalised_head_keeps_the_moments_of_all_returns():
    head = NormalizedValueHead(Passing())
    head.observe(th.tensor([1.0, 3.0]))
    head.observe(th.tensor([5.0, 7.0, 9.0]))
    assert head(th.tensor([0.0, 1.0])).tolist() == pytest.approx([5, 5 + 8**0.5])


def test_normalised_critic_learns_returns_of_any_size_and_is_saved(tmp_path):
    def train(normalize):
        options = {**MLP, "normalize_values": normalize}
        return PPO("ProcgenCnnPolicy", LotteryEnv((900, 1100)), 0.01, 128, n_epochs=3, policy_kwargs=options, seed=0).learn(
            512
        )

    def value(model):
        return model.policy.predict_values(th.ones(1, 1)).item()

    plain, normalized = train(False), train(True)
    assert value(plain) < 100 and value(normalized) == pytest.approx(1000, abs=40)
    # In units of the standard deviation, the best prediction has a squared error of 1.
    assert normalized.logger.name_to_value["train/value_loss"] == pytest.approx(1, abs=0.2)
    normalized.save(tmp_path / "model")
    assert value(PPO.load(tmp_path / "model")) == value(normalized)


def test_options_that_do_not_combine_are_refused():
    with pytest.raises(ValueError, match="without an LSTM"):
        RecurrentPPO("ProcgenCnnLstmPolicy", "CartPole-v1", policy_kwargs={**MLP, "recompute_advantages": True})
    with pytest.raises(ValueError, match="gmm"):
        PPO("GmmCnnPolicy", "CartPole-v1", policy_kwargs={**MLP, "normalize_values": True})
