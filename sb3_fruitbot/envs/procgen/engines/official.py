import importlib
import importlib.util
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines.base import MISSING_SYSTEM_LIBRARY, NO_ENGINE, Engine, EngineStep

_FORCE_RESET = np.array([-1])


class OfficialEngine(Engine):
    """
    OpenAI's ``procgen`` package. Its batches can only be stepped whole, so each env is a batch of one,
    with a thread of its own. It draws no last frame of an episode; the frame before stands in for it.
    """

    def __init__(self, config: GameConfig, seeds: Sequence[int]) -> None:
        try:
            self._games = [self._make_game(config, seed) for seed in seeds]
        except OSError as error:
            raise ImportError(MISSING_SYSTEM_LIBRARY.format(error=error)) from error
        self._frames = np.stack([game.observe()[1]["rgb"][0] for game in self._games])
        # The game starts its next episode by itself, so a reset must not skip that one.
        self._on_first_frame = np.ones(len(seeds), dtype=bool)
        self._levels = np.zeros(len(seeds), dtype=np.int64)

    def _make_game(self, config: GameConfig, seed: int) -> Any:
        game = self.import_library().ProcgenGym3Env(
            num=1,
            env_name=config.game,
            distribution_mode=config.engine_mode,
            start_level=config.levels.start,
            num_levels=len(config.levels),
            rand_seed=seed,
            num_threads=1,
            **config.visual_options,
        )
        # cffi's first lookup of a function takes a lock that all games share. Left to the garbage collector's closing of
        # this game, it could come while another game is being made under that lock, and wait for ever.
        game._c_lib.libenv_close  # noqa: B018
        return game

    @staticmethod
    def import_library() -> ModuleType:
        if importlib.util.find_spec("procgen") is None:
            raise ImportError(NO_ENGINE.format(name="procgen"))
        return importlib.import_module("procgen")

    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for env_id in env_ids:
            self._start_episode(env_id)
        return self._frames[env_ids], self._levels[env_ids]

    def _start_episode(self, env_id: int) -> None:
        game = self._games[env_id]
        if not self._on_first_frame[env_id]:
            game.act(_FORCE_RESET)
        self._frames[env_id] = game.observe()[1]["rgb"][0]
        self._levels[env_id] = game.get_info()[0]["level_seed"]
        self._on_first_frame[env_id] = False

    def start_step(self, env_ids: np.ndarray, actions: np.ndarray) -> None:
        for env_id, action in zip(env_ids, actions[:, None], strict=True):
            if not self._on_first_frame[env_id]:
                self._games[env_id].act(action)

    def finish_step(self, env_ids: np.ndarray) -> EngineStep:
        rewards = np.zeros(len(env_ids), dtype=np.float32)
        completed = np.zeros(len(env_ids), dtype=bool)
        for row, env_id in enumerate(env_ids):
            if self._on_first_frame[env_id]:
                self._start_episode(env_id)
                continue
            reward, observation, first = self._games[env_id].observe()
            rewards[row] = reward[0]
            self._on_first_frame[env_id] = first[0]
            if first[0]:
                completed[row] = self._games[env_id].get_info()[0]["prev_level_complete"]
            else:
                self._frames[env_id] = observation["rgb"][0]
        return EngineStep(self._frames[env_ids], rewards, self._on_first_frame[env_ids], completed, self._levels[env_ids])

    def close(self) -> None:
        for game in self._games:
            game.close()
