import ctypes
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import torch as th

from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.engines.base import MISSING_SYSTEM_LIBRARY, Engine, EngineStep
from sb3_fruitbot.procgen.engines.seeds import level_stream_seed


class EnvpoolEngine(Engine):
    """envpool's port of Procgen, on as many threads as torch uses."""

    def __init__(self, config: GameConfig, seeds: Sequence[int]) -> None:
        self._pool = self.import_library().make_gymnasium(
            f"{config.game.capitalize()}{config.engine_mode.capitalize()}-v0",
            num_envs=len(seeds),
            num_threads=min(len(seeds), th.get_num_threads()),
            env_seed=[level_stream_seed(seed) for seed in seeds],
            start_level=config.levels.start,
            num_levels=len(config.levels),
            channel_first=False,
            **config.visual_options,
        )

    @staticmethod
    @cache
    def import_library() -> ModuleType:
        if importlib.util.find_spec("envpool") is None:
            raise ImportError(
                "The envpool engine is not installed. On Python 3.11 or later, run `pip install envpool PyQt5-Qt5`; "
                "on Python 3.10, run `pip install procgen` and use engine='procgen'."
            )
        if sys.platform == "linux":
            _load_qt_from_wheel()
        importlib.import_module("envpool.procgen.procgen_envpool")
        return importlib.import_module("envpool")

    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames, info = self._pool.reset(env_ids)
        return frames, info["level_seed"]

    def step(self, env_ids: np.ndarray, actions: np.ndarray) -> EngineStep:
        frames, rewards, terminated, truncated, info = self._pool.step(actions, env_ids)
        return EngineStep(frames, rewards, terminated | truncated, info["prev_level_complete"] > 0)

    def close(self) -> None:
        self._pool.close()


def _load_qt_from_wheel() -> None:
    """envpool links to Qt 5 on Linux. Loading the PyQt5-Qt5 wheel's copy first spares users a system Qt."""
    spec = importlib.util.find_spec("PyQt5")
    for folder in (spec and spec.submodule_search_locations) or ():
        for name in ("libQt5Core.so.5", "libQt5Gui.so.5"):
            library = Path(folder, "Qt5", "lib", name)
            if library.exists():
                try:
                    ctypes.CDLL(str(library))
                except OSError as error:
                    raise ImportError(MISSING_SYSTEM_LIBRARY.format(error=error)) from error
