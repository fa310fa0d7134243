import gymnasium as gym
import pytest
from stable_baselines3 import PPO

from sb3_fruitbot import RoomCountCallback
from tests.helpers import LotteryEnv


class Tour(LotteryEnv):
    """Episodes of four steps through the given rooms."""

    def __init__(self, rooms):
        super().__init__()
        self.rooms = list(rooms)

    def step(self, action):
        observation, *_ = super().step(action)
        room = self.rooms.pop(0)
        return observation, 0.0, len(self.rooms) % 4 == 0, False, {"room": room}


def test_rooms_are_counted_by_game_and_over_the_whole_run(tmp_path):
    model = PPO("MlpPolicy", Tour([1, 1, 1, 1, 1, 2, 1, 0]), n_steps=8, batch_size=8)
    model.learn(8, RoomCountCallback(), log_interval=None).save(tmp_path / "model")
    assert [model.logger.name_to_value[f"rollout/rooms_{name}"] for name in ("mean", "found")] == [2, 3]
    model = PPO.load(tmp_path / "model", Tour([1, 1, 1, 7] * 2)).learn(8, RoomCountCallback(), log_interval=None)
    assert model.logger.name_to_value["rollout/rooms_found"] == 4


def test_montezumas_revenge_tells_its_room():
    env = gym.make("montezuma-icm")
    env.reset(seed=0)
    first, *_, info = env.step(0)
    env.unwrapped.ale.setRAM(3, 7)
    second, *_, moved = [env.step(0) for _ in range(3)][-1]
    # The game draws another room, so this is the byte that holds it.
    assert (info["room"], moved["room"]) == (1, 7) and (first != second).any(axis=-1).mean() > 0.05


def test_a_game_without_rooms_is_refused():
    with pytest.raises(ValueError, match="has a room"):
        PPO("MlpPolicy", LotteryEnv()).learn(1, RoomCountCallback())
