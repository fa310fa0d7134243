"""Gym Retro's games, from ``stable-retro``."""

import multiprocessing
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.envs import retro_worker
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.wrappers import Reset, Step

#: Run as a script, the worker would have this folder on its import path. Nor may the working folder be there.
_WORKER = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    f"import runpy; runpy.run_path({retro_worker.__file__!r}, run_name='__main__')"
)


@dataclass(frozen=True)
class RetroTask(GymTask):
    #: Each game in a batch is a process of its own.
    levels_per_batch = 8


class RetroGame(gym.Env[Any, Any]):
    """
    A game in a process of its own, because one process can hold only one emulator.

    :param game: As ``stable_retro.make`` takes it
    :param state: The saved state to start from; by default, the game's own
    :param scenario: Defines the reward and the episode's end; by default, the game's own
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60}  # noqa: RUF012

    def __init__(
        self, game: str, state: str | None = None, scenario: str | None = None, render_mode: str | None = None
    ) -> None:
        if scenario is not None:
            check_may_run(f"the Lua of the scenario {scenario}")
        self.render_mode = render_mode
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen([sys.executable, "-c", _WORKER], stdin=theirs.fileno())
        options = {name: value for name, value in {"game": game, "state": state, "scenario": scenario}.items() if value}
        self.observation_space, self.action_space, self.buttons = self._ask(options)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        super().reset(seed=seed)
        return self._ask(("reset", (seed, options)))

    def step(self, action: Any) -> Step:
        return self._ask(("step", (action,)))

    def render(self) -> Any:
        return self._ask(("render", ()))

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _ask(self, message: object) -> Any:
        self._connection.send(message)
        answer = self._connection.recv()
        if isinstance(answer, Exception):
            self.close()
            raise ValueError(f"stable-retro failed: {' '.join(str(answer).split())}") from answer
        return answer
