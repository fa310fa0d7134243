"""Means and their intervals. SciPy is slow to import, so only the functions do."""

from collections.abc import Sequence

import numpy as np


def confidence_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean. It is ``None`` unless the values differ: a few equal ones prove no certainty."""
    from scipy.special import stdtrit

    if len(set(values)) < 2:
        return None
    mean = float(np.mean(values))
    margin = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / len(values) ** 0.5)
    return mean - margin, mean + margin


def clustered_interval(values: Sequence[float], clusters: Sequence[int]) -> tuple[float, float] | None:
    """
    :func:`confidence_interval` for values that come in clusters, such as several episodes on each level.
    The standard error is the cluster-robust one, in which each cluster counts as one sample.

    :param clusters: The number of each value's cluster
    """
    distinct, indices = np.unique(clusters, return_inverse=True)
    if len(distinct) == len(values):
        return confidence_interval(values)
    mean = np.mean(values)
    deviations = np.bincount(indices, weights=np.subtract(values, mean))
    if np.allclose(deviations, 0):
        return None
    return confidence_interval((mean + deviations * len(distinct) / len(values)).tolist())


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the first axis."""
    from scipy.stats import trim_mean

    return trim_mean(values, 0.25)


def format_interval(interval: Sequence[float] | None) -> str:
    return "n/a" if interval is None else f"{interval[0]:.2f} to {interval[1]:.2f}"
