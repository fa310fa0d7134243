import ctypes
import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import torch as th

from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines.base import MISSING_SYSTEM_LIBRARY, NO_ENGINE, Engine, EngineStep
from sb3_fruitbot.envs.seeds import level_stream_seed

#: Version 1.2.7 draws with Qt 6, and most of its pixels differ from the official game's.
PROVEN_VERSION = "1.2.5"
_MISSING_QT = {
    "linux": "Install it with `apt install libqt5gui5` or `dnf install qt5-qtbase-gui`",
    "darwin": "Install it with `brew install qt@5`",
}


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
        self._state_names = self._pool._state_keys

    @staticmethod
    @cache
    def import_library() -> ModuleType:
        if importlib.util.find_spec("envpool") is None:
            raise ImportError(NO_ENGINE.format(name="envpool"))
        if (version := importlib.metadata.version("envpool")) != PROVEN_VERSION:
            raise ImportError(
                f"envpool {version} is not known to draw the official frames. Run `pip install envpool=={PROVEN_VERSION}`"
            )
        if sys.platform == "linux":
            _load_qt_from_wheel()
        try:
            importlib.import_module("envpool.procgen.procgen_envpool")
        except ImportError as error:
            advice = _MISSING_QT.get(sys.platform, "Install envpool again")
            raise ImportError(f"envpool's Procgen needs Qt 5 ({error}). {advice}") from error
        # If envpool was imported before Qt was loaded, this module has given up on the games.
        games = sys.modules["envpool.procgen"]
        if "ProcgenEnvSpec" not in vars(games):
            importlib.reload(games)
        return importlib.import_module("envpool")

    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._pool._reset(env_ids.astype(np.int32))
        result = self.finish_step(env_ids)
        return result.frames, result.levels

    def start_step(self, env_ids: np.ndarray, actions: np.ndarray) -> None:
        # The pool's public step rebuilds its settings and a tree of infos each time, which is a tenth of our thread's work.
        env_ids = env_ids.astype(np.int32)
        self._pool._send([env_ids, env_ids, actions.astype(np.int32)])

    def finish_step(self, env_ids: np.ndarray) -> EngineStep:
        state = dict(zip(self._state_names, self._pool._recv(), strict=True))
        completed = state["info:prev_level_complete"] > 0
        return EngineStep(state["obs"], state["reward"], state["done"], completed, state["info:level_seed"])

    def close(self) -> None:
        self._pool.close()


def _load_qt_from_wheel() -> None:
    """envpool links to Qt 5 on Linux. Loading the PyQt5-Qt5 wheel's copy first spares users a system Qt."""
    spec = importlib.util.find_spec("PyQt5")
    if spec is None:
        return
    for folder in spec.submodule_search_locations or ():
        for name in ("libQt5Core.so.5", "libQt5Gui.so.5"):
            library = Path(folder, "Qt5", "lib", name)
            if library.exists():
                try:
                    ctypes.CDLL(str(library))
                except OSError as error:
                    raise ImportError(MISSING_SYSTEM_LIBRARY.format(error=error)) from error
