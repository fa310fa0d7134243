"""The statistics with which ``VecNormalize`` scales observations and rewards, as plain data that travels with a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from sb3_fruitbot.envs.batched import envs_by_game


class NormalizeByGame(VecNormalize):
    """For a batch of several games, each of whose rewards get a scale of their own."""

    def __init__(self, venv: VecEnv, **kwargs: Any) -> None:
        super().__init__(venv, **kwargs)
        self.blocks = list(envs_by_game(venv).values())
        self.rms_by_game = [RunningMeanStd() for _ in self.blocks]

    def _update_reward(self, reward: np.ndarray) -> None:
        self.returns = self.returns * self.gamma + reward
        for block, running in zip(self.blocks, self.rms_by_game, strict=True):
            running.update(self.returns[block])

    def normalize_reward(self, reward: np.ndarray) -> np.ndarray:
        if self.norm_reward:
            reward = (reward / self._scales()).clip(-self.clip_reward, self.clip_reward)
        return reward.astype(np.float32)

    def unnormalize_reward(self, reward: np.ndarray) -> np.ndarray:
        return reward * self._scales() if self.norm_reward else reward

    def _scales(self) -> np.ndarray:
        variances = np.array([running.var for running in self.rms_by_game])
        return np.sqrt(variances + self.epsilon).repeat([block.stop - block.start for block in self.blocks])


def normalized_for_training(env: VecEnv, **options: Any) -> VecNormalize:
    return (NormalizeByGame if len(envs_by_game(env)) > 1 else VecNormalize)(env, **options)


def read_reward_statistics(normalizer: VecNormalize) -> list[float]:
    """The mean, the variance and the count of the returns, for each game in turn."""
    return [float(value) for running in _reward_moments(normalizer) for value in (running.mean, running.var, running.count)]


def restore_reward_statistics(normalizer: VecNormalize, statistics: Sequence[float]) -> None:
    """They are passed over if they are of another number of games."""
    moments: list[Any] = _reward_moments(normalizer)
    if len(statistics) == 3 * len(moments):
        for running, values in zip(moments, np.reshape(statistics, (-1, 3)), strict=True):
            running.mean, running.var, running.count = values


def _reward_moments(normalizer: VecNormalize) -> list[RunningMeanStd]:
    return normalizer.rms_by_game if isinstance(normalizer, NormalizeByGame) else [normalizer.ret_rms]


def read_statistics(normalizer: VecNormalize | None) -> dict[str, Any] | None:
    if normalizer is None or not normalizer.norm_obs:
        return None
    moments = {
        key: {"mean": running.mean.tolist(), "var": running.var.tolist(), "count": float(running.count)}
        for key, running in _running_moments(normalizer).items()
    }
    options = {"clip_obs": normalizer.clip_obs, "epsilon": normalizer.epsilon, "norm_obs_keys": normalizer.norm_obs_keys}
    return {"moments": moments, "options": options}


def restore_statistics(normalizer: VecNormalize, statistics: Mapping[str, Any]) -> None:
    for key, running in _running_moments(normalizer).items():
        stored = statistics["moments"][key]
        running.mean = np.array(stored["mean"])
        running.var = np.array(stored["var"])
        running.count = stored["count"]


def normalized_as_in_training(env: VecEnv, statistics: Mapping[str, Any]) -> VecNormalize:
    normalizer = VecNormalize(env, training=False, norm_reward=False, **statistics["options"])
    restore_statistics(normalizer, statistics)
    return normalizer


def _running_moments(normalizer: VecNormalize) -> dict[str, RunningMeanStd]:
    """By the keys of a ``Dict`` observation. A single array has the empty key."""
    if isinstance(normalizer.obs_rms, dict):
        return normalizer.obs_rms
    return {"": normalizer.obs_rms}
