"""Learning curves as they are drawn."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.runs import StoredRun

#: Nothing kills the player in these, so a lost episode ends only at the time limit.
_LOST_ONLY_BY_TIMEOUT = ("heist", "maze")


def learning_curve(run: StoredRun, y: str, x: str = "frames", smooth: int = 1) -> np.ndarray:
    """
    Two rows: ``x`` and ``y``.

    :param y: ``train`` or ``validation``
    :param smooth: Each point of a training curve becomes the mean of this many logged points around it
    """
    if y != "train":
        return run.curve(y, x)
    xs, ys = run.curve(y, x, from_frame=_first_fair_frame(run))
    if smooth > 1:
        ys = pd.Series(ys).rolling(smooth, center=True, min_periods=1).mean()
    return np.array([xs, ys])


def mean_over_seeds(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The longest curve's ``x``, with the mean and standard deviation of the curves that have got that far."""
    grid = max((xs for xs, _ in curves), key=np.max)
    seeds = pd.DataFrame([_resample(xs, ys, grid) for xs, ys in curves])
    return grid, seeds.mean().to_numpy(), seeds.std().to_numpy()


def paper_curve(groups: Sequence[Group], y: str) -> np.ndarray | None:
    """
    The paper's frames and returns, cut off where the longest run ends. ``None`` if there are none so early, or none at all.

    :param groups: Those of one panel
    """
    paper = next((group.task.reference_curve() for group in groups if group.is_in_published_setting), None)
    if paper is None:
        return None
    frames = paper["frames"].to_numpy()
    returns = paper["train" if y == "train" else "test"].to_numpy()
    end = min(frames[-1], max(run.frames for group in groups for run in group.runs))
    if end <= frames[0]:
        return None
    shown = np.append(frames[frames < end], end)
    return np.array([shown, np.interp(shown, frames, returns)])


def _first_fair_frame(run: StoredRun) -> float:
    """
    The frame at which a training curve begins. In some games only won episodes have ended until each env has reached
    the time limit once, so the logged mean is the top score until then.
    """
    task = run.record.task
    if not isinstance(task, ProcgenTask) or task.game not in _LOST_ONLY_BY_TIMEOUT:
        return 0
    # A fine-tuned run's log starts at the frames of its first model. A resumed run's log starts at 0.
    start = 0
    if run.record.frames < run.curves["frames"].min():
        start = run.record.frames
    return start + int(run.record.hyperparams.get("n_envs", 1)) * task.config.timeout


def _resample(xs: np.ndarray, ys: np.ndarray, grid: np.ndarray) -> np.ndarray:
    # Seeds log at slightly different frames and times, so each is stretched by half a log interval at both ends.
    slack = xs.max() / len(xs) / 2
    is_covered = (xs.min() - slack <= grid) & (grid <= xs.max() + slack)
    return np.where(is_covered, np.interp(grid, xs, ys), np.nan)
