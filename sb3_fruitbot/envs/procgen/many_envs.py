"""Several Procgen games in one natively batched ``VecEnv``."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines.base import Engine, EngineStep
from sb3_fruitbot.envs.procgen.vec_env import ProcgenVecEnv


class _JoinedEngines(Engine):
    """
    An engine for each game, which all play at the same time. Envs must be named in rising order.

    :param starts: The first env of each engine, and then the number of envs
    """

    def __init__(self, engines: Sequence[Engine], starts: Sequence[int]) -> None:
        self._engines = engines
        self._starts = starts

    @staticmethod
    def import_library() -> ModuleType:
        raise NotImplementedError("Each engine has its own")

    def reset(self, env_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames, levels = zip(*(engine.reset(own_ids) for engine, own_ids, _ in self._divide(env_ids)), strict=True)
        return np.concatenate(frames), np.concatenate(levels)

    def start_step(self, env_ids: np.ndarray, actions: np.ndarray) -> None:
        for engine, own_ids, rows in self._divide(env_ids):
            engine.start_step(own_ids, actions[rows])

    def finish_step(self, env_ids: np.ndarray) -> EngineStep:
        steps = [engine.finish_step(own_ids) for engine, own_ids, _ in self._divide(env_ids)]
        return EngineStep(*map(np.concatenate, zip(*steps, strict=True)))

    def close(self) -> None:
        for engine in self._engines:
            engine.close()

    def _divide(self, env_ids: np.ndarray) -> Iterator[tuple[Engine, np.ndarray, slice]]:
        """Each engine that has some of the envs, its own numbers for them, and where they are in ``env_ids``."""
        bounds = itertools.pairwise(np.searchsorted(env_ids, self._starts).tolist())
        for engine, start, (first, stop) in zip(self._engines, self._starts, bounds, strict=False):
            if first < stop:
                yield engine, env_ids[first:stop] - start, slice(first, stop)


class ManyGamesVecEnv(ProcgenVecEnv):
    """
    Each game has a block of envs, as evenly as they divide. An env's ``game_config`` is its own game's, and the last info
    of an episode names the ``game``.

    :param identity: The ``game`` and the ``env_kwargs`` with which a model's record names the whole batch
    """

    def __init__(
        self,
        configs: Sequence[GameConfig],
        identity: Mapping[str, Any],
        n_envs: int,
        seed: int | None,
        render_mode: str | None,
    ) -> None:
        self.games_identity = identity
        self._configs = configs[:n_envs]
        self._config_of_env = [self._configs[index * len(self._configs) // n_envs] for index in range(n_envs)]
        super().__init__(configs[0], n_envs, seed, render_mode)
        if any(config.mirrored_actions is None for config in configs):
            self.mirrored_actions = None

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "game_config":
            return [self._config_of_env[index] for index in self._get_indices(indices)]
        return super().get_attr(attr_name, indices)

    def step_wait(self) -> VecEnvStepReturn:
        frames, rewards, dones, infos = super().step_wait()
        for index in np.flatnonzero(dones):
            infos[index]["game"] = self._config_of_env[index].game
        return frames, rewards, dones, infos

    def _make_engine(self, seeds: Sequence[int]) -> Engine:
        starts = [*map(self._config_of_env.index, self._configs), self.num_envs]
        blocks = zip(self._configs, itertools.pairwise(starts), strict=True)
        return _JoinedEngines([self._engine_class(config, seeds[start:stop]) for config, (start, stop) in blocks], starts)
