from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, NoReturn

import numpy as np

from sb3_fruitbot.envs.procgen.config import GameConfig

MISSING_SYSTEM_LIBRARY = (
    "The Procgen engine needs the system's libGL and glib ({error}). "
    "Install them with `apt install libgl1 libglib2.0-0` or `dnf install mesa-libGL glib2`."
)
NO_ENGINE = (
    "Procgen's engine {name} is not installed; the extractors and policies work without one. "
    "On Python 3.11 to 3.13 with Linux, Windows or an Apple silicon Mac, run `pip install envpool==1.2.5`. "
    "On Python 3.10 with an x86-64 processor, run `pip install procgen==0.10.7`. "
    "There is no other build, so an Intel Mac needs Python 3.10, and an ARM machine needs 3.11 or later."
)


class EngineStep(NamedTuple):
    """One frame of some envs. Where an episode ended, the frame is the last one that the engine drew of it."""

    frames: np.ndarray
    rewards: np.ndarray
    ended: np.ndarray
    completed: np.ndarray
    levels: np.ndarray


class Engine(ABC):
    """
    A batch of games, of which any subset can be stepped. An env must be reset before its first step. Once its episode
    has ended, a step does the same as a reset, and does so while the others play.
    Equal seeds give the same sequence of levels in every engine.

    :param config: The game to play
    :param seeds: One seed per env, from 0 to 2**31 - 1
    """

    @abstractmethod
    def __init__(self, config: GameConfig, seeds: Sequence[int]) -> None: ...

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Procgen env cannot be copied or pickled once it is reset: its state is inside the native engine")

    @staticmethod
    @abstractmethod
    def import_library() -> ModuleType: ...

    @abstractmethod
    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Start new episodes, and return their first frames and their levels."""

    def step(self, env_ids: np.ndarray, actions: np.ndarray) -> EngineStep:
        self.start_step(env_ids, actions)
        return self.finish_step(env_ids)

    @abstractmethod
    def start_step(self, env_ids: np.ndarray, actions: np.ndarray) -> None:
        """It returns at once, and the games play on threads of their own."""

    @abstractmethod
    def finish_step(self, env_ids: np.ndarray) -> EngineStep: ...

    @abstractmethod
    def close(self) -> None: ...
