"""The games of the entries with curiosity."""

from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.envs.wrappers import Step


class _MontezumaRoom(gym.Wrapper[np.ndarray, int, np.ndarray, int]):
    ADDRESS = 3

    def step(self, action: int) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        room = self.get_wrapper_attr("ale").getRAM()[self.ADDRESS]
        return observation, reward, terminated, truncated, {**info, "room": int(room)}


def make_atari(env_id: str, render_mode: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
    if ":" in str(env_id):
        check_may_run(f"the module in the env_id {env_id}")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gym.make(env_id, render_mode=render_mode, **kwargs)
    return _MontezumaRoom(env) if "MontezumaRevenge" in env_id else env
