"""How a seed decides an env's levels. Procgen draws them from MT19937, as NumPy's ``RandomState`` does."""

import itertools
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

_INT32_MAX = 2**31 - 1


def spawn_seeds(seed: int | None, n_envs: int) -> list[int]:
    """Unrelated seeds for a batch. With ``seed + index``, runs 1 and 2 would share all level streams but one."""
    return (np.random.SeedSequence(seed).generate_state(n_envs) % _INT32_MAX).tolist()


def seed_separate_envs(env: "VecEnv", seed: int | None) -> list[int | None]:
    """What ``VecEnv.seed`` does, with :func:`spawn_seeds`."""
    env.unwrapped._seeds = list(spawn_seeds(seed, env.num_envs))
    return env.unwrapped._seeds


def level_stream_seed(seed: int) -> int:
    """The seed of the level generator that the official engine derives from ``rand_seed``, as a signed int32."""
    return int(np.uint32(_first_draw(seed)).view(np.int32))


@lru_cache
def seeds_in_level_order(num_levels: int) -> tuple[int, ...]:
    """Seeds such that the first episode of env ``i`` is on level ``start_level + i``."""
    found: dict[int, int] = {}
    seeds = itertools.count()
    while len(found) < num_levels:
        seed = next(seeds)
        found.setdefault(_first_draw(_first_draw(seed)) % num_levels, seed)
    return tuple(found[offset] for offset in range(num_levels))


@lru_cache(maxsize=2**14)
def _first_draw(seed: int) -> int:
    return int(np.random.RandomState(seed).randint(2**32, dtype=np.uint32))
