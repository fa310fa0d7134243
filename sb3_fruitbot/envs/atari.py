"""Atari games, from the Arcade Learning Environment."""

from typing import Any

import ale_py
import gymnasium as gym

from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.envs.wrappers import Step


class _MontezumaRoom(gym.Wrapper[Any, Any, Any, Any]):
    ADDRESS = 3

    def step(self, action: Any) -> Step:
        *results, info = self.env.step(action)
        room = self.get_wrapper_attr("ale").getRAM()[self.ADDRESS]
        return (*results, {**info, "room": int(room)})  # type: ignore[return-value]


def make_atari(env_id: str, render_mode: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
    if ":" in str(env_id):
        check_may_run(f"the module in the env_id {env_id}")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gym.make(env_id, render_mode=render_mode, **kwargs)
    return _MontezumaRoom(env) if "MontezumaRevenge" in env_id else env
