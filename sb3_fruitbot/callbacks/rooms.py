"""Counting the rooms that an agent visits, which measures exploration in Montezuma's Revenge."""

from collections import deque

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

_EPISODES_IN_MEAN = 100


class RoomCountCallback(BaseCallback):
    """
    Logs ``rollout/rooms_found``, the rooms that the run has ever been in, and ``rollout/rooms_mean``, those of a game.
    It reads each step's ``info["room"]``. The rooms are saved with the model, as its ``rooms_found``.
    """

    def _init_callback(self) -> None:
        self._found: list[int] = vars(self.model).setdefault("rooms_found", [])
        self._visited: list[set[int]] = [set() for _ in range(self.training_env.num_envs)]
        self._counts: deque[int] = deque(maxlen=_EPISODES_IN_MEAN)

    def _on_step(self) -> bool:
        for visited, info in zip(self._visited, self.locals["infos"], strict=True):
            if "room" not in info:
                raise ValueError("RoomCountCallback needs a game whose info has a room, as that of montezuma-icm does")
            visited.add(info["room"])
            self._found.extend(visited.difference(self._found))
            # A lost life may be reported as done, while the game goes on.
            if "episode" in info:
                self._counts.append(len(visited))
                visited.clear()
        return True

    def _on_rollout_end(self) -> None:
        self.logger.record("rollout/rooms_found", len(self._found))
        if self._counts:
            self.logger.record("rollout/rooms_mean", np.mean(self._counts))
