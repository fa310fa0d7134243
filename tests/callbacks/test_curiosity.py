import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from sb3_fruitbot import CuriosityCallback, make_procgen_vec_env
from tests.helpers import TINY_IMPALA, LotteryEnv, weights

SMALL = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}
MODELS = {
    "vectors": lambda: PPO("MlpPolicy", make_vec_env("CartPole-v1", 2), **SMALL),
    "recurrent": lambda: RecurrentPPO("MlpLstmPolicy", make_vec_env("CartPole-v1", 2), **SMALL),
    "procgen": lambda: PPO("ProcgenCnnPolicy", make_procgen_vec_env(n_envs=2), policy_kwargs=dict(TINY_IMPALA), **SMALL),
}


def curiosity(**options):
    return CuriosityCallback(**{"n_updates": 2, "batch_size": 16, "layers": [16], **options})


class Rollouts(BaseCallback):
    """Keeps each rollout as the update gets it."""

    def _on_training_start(self):
        self.seen = []

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.seen.append({name: np.copy(value) for name, value in vars(self.model.rollout_buffer).items()})
        self.seen[-1]["ends"] = np.vstack([self.seen[-1]["episode_starts"][1:], self.model._last_episode_starts]) == 1


class Corridor(gym.Env):
    """Action 0 shows zeros, and action 1 shows noise."""

    observation_space = spaces.Box(-9, 9, (4,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(4, np.float32), {}

    def step(self, action):
        return (self.np_random.normal(size=4) * action).astype(np.float32), 0.0, False, False, {}


@pytest.mark.parametrize("name", MODELS)
def test_weight_zero_is_plain_ppo_and_any_other_is_not(name):
    plain, zero, curious = (
        MODELS[name]().learn(128, callback) for callback in (None, curiosity(weight=0), curiosity(weight=1))
    )
    assert th.equal(weights(plain.policy), weights(zero.policy))
    assert not th.allclose(weights(plain.policy), weights(curious.policy))


@pytest.mark.parametrize("name", ["vectors", "recurrent"])
def test_bonus_is_normalised_stops_at_resets_and_stays_out_of_scores(name):
    rollouts = Rollouts()
    model = MODELS[name]().learn(64, [curiosity(weight=0.5), rollouts])
    (rollout,) = rollouts.seen
    bonus, ends = rollout["rewards"] - 1, rollout["ends"]
    assert ends.any() and (bonus[ends] == 0).all() and (bonus[~ends] > 0).all()
    assert bonus[~ends].std() == pytest.approx(0.5, rel=1e-3)
    assert all(episode["r"] == episode["l"] for episode in model.ep_info_buffer)


def test_bonus_is_the_error_on_each_steps_own_transition():
    callback, rollouts = curiosity(weight=1, learning_rate=0), Rollouts()
    model = PPO("MlpPolicy", make_vec_env(Corridor, 2), **SMALL).learn(64, [callback, rollouts])
    (rollout,) = rollouts.seen
    observations = th.tensor(np.concatenate([rollout["observations"], model._last_obs[None]]))
    actions = th.tensor(rollout["actions"]).long().flatten()
    errors = callback.module(observations[:-1].flatten(0, 1), actions, observations[1:].flatten(0, 1))[1].detach().numpy()
    np.testing.assert_allclose(rollout["rewards"].flatten(), errors / errors.std(), rtol=1e-3)


def test_a_standardized_bonus_is_centred_and_of_one_size_in_every_rollout():
    rollouts = Rollouts()
    MODELS["vectors"]().learn(192, [curiosity(weight=0.5, standardize=True, learning_rate=0.01), rollouts])
    for bonus in ((rollout["rewards"] - 1)[~rollout["ends"]] for rollout in rollouts.seen):
        assert (bonus.mean(), bonus.std()) == pytest.approx((0, 0.5), abs=1e-3)


@pytest.mark.parametrize("normalize", [True, False])
def test_normalized_features_keep_their_scale_as_the_encoder_grows(normalize):
    callback = curiosity(normalize_features=normalize)
    MODELS["vectors"]().learn(64, callback)
    for weight in callback.module.encoder.parameters():
        weight.data *= 100
    assert (callback.module.encode(th.ones(1, 4)).square().mean() < 1.01) == normalize


def test_curiosity_alone_draws_the_agent_to_what_it_cannot_predict():
    model = PPO("MlpPolicy", make_vec_env(Corridor, 4), learning_rate=0.003, gamma=0.5, **SMALL)
    model.learn(1536, curiosity(weight=1, learning_rate=0.01, n_updates=10))
    assert model.policy.get_distribution(th.zeros(1, 4)).distribution.probs[0, 1] > 0.85


def test_extrinsic_weight_zero_hides_the_reward_from_learning_only():
    rollouts = Rollouts()
    model = MODELS["vectors"]().learn(64, [curiosity(weight=0, extrinsic_weight=0), rollouts])
    assert not rollouts.seen[0]["rewards"].any() and model.ep_info_buffer[0]["r"] > 5


def test_module_is_saved_with_the_model(tmp_path):
    first, second = curiosity(), curiosity(learning_rate=0)
    MODELS["vectors"]().learn(128, first).save(tmp_path / "model")
    loaded = PPO.load(tmp_path / "model", make_vec_env("CartPole-v1", 2))
    assert type(loaded.curiosity_state) is bytes
    loaded.learn(64, second, reset_num_timesteps=False)
    assert th.equal(weights(first.module), weights(second.module))
    assert second.error_statistics.count > first.error_statistics.count > 100
    assert second.optimizer.state_dict()["state"][0]["step"] == 6
    with pytest.raises(ValueError, match="other layers"):
        loaded.learn(64, curiosity(layers=[8]))


def test_episodes_of_one_step_get_no_bonus():
    rollouts = Rollouts()
    PPO("MlpPolicy", LotteryEnv(), **SMALL).learn(32, [curiosity(weight=1), rollouts])
    assert set(rollouts.seen[0]["rewards"].flat) == {-2, 3}


def test_unsuitable_models_are_refused():
    with pytest.raises(ValueError, match="on-policy"):
        DQN("MlpPolicy", "CartPole-v1", buffer_size=10).learn(1, curiosity())
    env = LotteryEnv()
    env.action_space = spaces.MultiBinary(2)
    with pytest.raises(ValueError, match="Discrete or Box actions"):
        PPO("MlpPolicy", env).learn(1, curiosity())


class Echo(gym.Env):
    """Shows the last action."""

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    action_space = spaces.Box(-0.5, 0.5, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        return action, 0.0, False, False, {}


def test_the_inverse_model_learns_continuous_actions_as_they_were_played():
    callback = curiosity(weight=1, learning_rate=0.01, n_updates=100)
    model = PPO("MlpPolicy", Echo(), **SMALL).learn(96, callback)
    features = callback.module.encode(th.tensor([[0.5, 0.5], [0.5, -0.25]]))
    assert callback.module.inverse_model(features.flatten()).tolist() == pytest.approx([1, -0.5], abs=0.2)
    assert model.rollout_buffer.rewards.min() > 0
