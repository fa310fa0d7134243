"""What natively batched envs share."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices


class BatchedEnv(VecEnv):
    """A ``VecEnv`` with no separate envs inside. Each of its envs has the batch's own attributes."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("A natively batched env has no separate envs to set attributes on")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError("A natively batched env has no separate envs to call methods on")

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _get_indices(self, indices: VecEnvIndices) -> Iterable[int]:
        """An index past the batch is an ``IndexError``, as in SB3's own envs."""
        return [range(self.num_envs)[index] for index in super()._get_indices(indices)]


def envs_by_game(env: VecEnv) -> dict[str, slice]:
    """The block of envs that plays each game of a batch of several. Any other env is one block, whose name is empty."""
    if not hasattr(env.unwrapped, "games_identity"):
        return {"": slice(0, env.num_envs)}
    games = [config.game for config in env.get_attr("game_config")]
    return {game: slice(games.index(game), games.index(game) + games.count(game)) for game in games}
