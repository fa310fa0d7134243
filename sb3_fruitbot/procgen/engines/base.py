from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sb3_fruitbot.procgen.config import GameConfig

MISSING_SYSTEM_LIBRARY = (
    "The Procgen engine needs the system's libGL and glib ({error}). "
    "Install them with `apt install libgl1 libglib2.0-0` or `dnf install mesa-libGL glib2`."
)


class EngineStep(NamedTuple):
    """One frame of some envs. Where an episode ended, the frame is the last one that the engine drew of it."""

    frames: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray
    completed: np.ndarray


class Engine(ABC):
    """
    A batch of games, of which any subset can be stepped. An env must be reset before its first step
    and after each episode. Equal seeds give the same sequence of levels in every engine.

    :param config: The game to play
    :param seeds: One seed per env, from 0 to 2**31 - 1
    """

    @abstractmethod
    def __init__(self, config: GameConfig, seeds: Sequence[int]) -> None: ...

    @staticmethod
    @abstractmethod
    def import_library() -> ModuleType: ...

    @abstractmethod
    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start new episodes, and return their first frames and their levels."""

    @abstractmethod
    def step(self, env_ids: np.ndarray, actions: np.ndarray) -> EngineStep: ...

    @abstractmethod
    def close(self) -> None: ...
