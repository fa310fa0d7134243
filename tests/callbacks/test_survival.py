import gymnasium as gym
import pytest
from stable_baselines3 import PPO

from sb3_fruitbot import LikeBaselinesCallback, LossPenaltyCallback
from tests.helpers import LotteryEnv


class Script(LotteryEnv):
    """Episodes of two steps."""

    def __init__(self, rewards, is_lost=True):
        self.rewards, self.is_lost, self.count = rewards, is_lost, 0

    def step(self, action):
        self.count += 1
        return self.observation_space.low, self.rewards[1 - self.count % 2], self.is_lost and self.count % 2 == 0, False, {}


@pytest.mark.parametrize(
    ("env", "second_rollout"),
    [
        (Script([-2, 0]), [-2, -6]),
        (Script([-1, -3]), [-1, -9]),
        (Script([-2, 1]), [-2, 1]),
        (Script([1, 0]), [1, 0]),
        (gym.wrappers.TimeLimit(Script([-2, 0], is_lost=False), 2), [-2, 0]),
    ],
    ids=["lost", "lost with a punishment", "won", "never punished", "timeout"],
)
def test_only_a_lost_episode_of_a_game_that_punishes_costs_more(env, second_rollout):
    model = PPO("MlpPolicy", env, n_steps=2, batch_size=2, n_epochs=1, gamma=0).learn(4, LossPenaltyCallback(scale=3))
    assert model.rollout_buffer.rewards[:, 0].tolist() == second_rollout
    assert model.ep_info_buffer[-1]["r"] == sum(env.unwrapped.rewards)


def test_a_timeout_is_no_loss_after_a_callback_that_ends_the_return_there():
    env = gym.wrappers.TimeLimit(Script([-2, 0], is_lost=False), 2)
    model = PPO("MlpPolicy", env, n_steps=2, batch_size=2, n_epochs=1).learn(
        4, [LikeBaselinesCallback(), LossPenaltyCallback()]
    )
    assert model.rollout_buffer.rewards[:, 0].tolist() == [-2, 0]


def test_a_loaded_model_is_punished_from_its_first_step(tmp_path):
    PPO("MlpPolicy", Script([-2, 0]), n_steps=2, batch_size=2).learn(2, LossPenaltyCallback()).save(tmp_path / "model")
    model = PPO.load(tmp_path / "model", Script([-2, 0])).learn(2, LossPenaltyCallback())
    assert model.rollout_buffer.rewards[:, 0].tolist() == [-2, -6]
