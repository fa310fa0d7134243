"""The statistics with which ``VecNormalize`` scales observations, as plain data that travels with a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, VecNormalize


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
