"""Means and their intervals. SciPy is slow to import, so only the functions do."""

from collections.abc import Sequence

import numpy as np


def confidence_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean, or ``None`` for fewer than two values."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    mean, margin = float(np.mean(values)), float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / len(values) ** 0.5)
    return mean - margin, mean + margin


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half, along the first axis."""
    from scipy.stats import trim_mean

    return trim_mean(values, 0.25)


def format_interval(interval: Sequence[float] | None) -> str:
    return "n/a" if interval is None else f"{interval[0]:.2f} to {interval[1]:.2f}"
