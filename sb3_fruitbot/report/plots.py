"""Learning curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sb3_fruitbot.report.runs import Group

#: Summarised from the logs in https://github.com/openai/train-procgen (Cobbe et al. 2020, MIT licence): 3 runs.
_PAPER_CURVE = Path(__file__).with_name("procgen_paper_fruitbot_easy200.csv")
_X_AXES = {"frames": ("Game frames (millions)", 1e6), "seconds": ("Wall time (minutes)", 60)}
_TITLES = {"train": "Training", "validation": "Validation"}


def has_papers_setting(group: Group) -> bool:
    record = group.runs[0].record
    options = {key: value for key, value in record.task.env_kwargs.items() if key != "engine"}
    return record.game == "fruitbot" and options == {"distribution_mode": "easy", "num_levels": 200, "start_level": 0}


def plot_curves(groups: Sequence[Group], x: str, y: str, path: Path) -> None:
    """Draw each group's mean over seeds, in a band of one standard deviation."""
    figure = Figure(figsize=(5.6, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    x_label, x_unit = _X_AXES[x]
    for index, group in enumerate(groups):
        curves = [curve for run in group.runs if len(curve := run.curves[[x, y]].dropna())]
        if curves:
            # The grid is the longest run's. Where a run has not got to, it is left out of the mean.
            grid = max(curves, key=lambda curve: curve[x].max())[x].to_numpy()
            seeds = pd.DataFrame([_resample(curve[x], curve[y], grid) for curve in curves])
            label = f"{group.letter} ({len(curves)} {'seed' if len(curves) == 1 else 'seeds'})"
            _draw_band(axes, grid / x_unit, seeds.mean(), seeds.std(), label, f"C{index}", ".-" if len(grid) < 20 else "-")
    if x == "frames" and any(map(has_papers_setting, groups)):
        paper = pd.read_csv(_PAPER_CURVE)
        longest = max(run.last("frames") or 0 for group in groups for run in group.runs)
        paper = paper[: max(2, paper["timesteps"].searchsorted(longest) + 1)]
        column, label = ("train", "Paper's PPO") if y == "train" else ("test", "Paper's PPO, on its test levels")
        _draw_band(
            axes,
            paper["timesteps"] / x_unit,
            paper[f"{column}_return_mean"],
            paper[f"{column}_return_sd"],
            label,
            "0.35",
            "--",
        )
    axes.set(title=_TITLES[y], xlabel=x_label, ylabel="Mean return", xlim=(0, None))
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(fontsize="small")
    figure.savefig(path)


def _resample(xs: pd.Series, ys: pd.Series, grid: np.ndarray) -> np.ndarray:
    # Seeds log at slightly different frames and times, so each is stretched by half a log interval.
    slack = xs.max() / len(xs) / 2
    return np.where(grid <= xs.max() + slack, np.interp(grid, xs, ys), np.nan)


def _draw_band(axes: Axes, xs: np.ndarray, mean: pd.Series, deviation: pd.Series, label: str, colour: str, style: str) -> None:
    axes.plot(xs, mean, style, color=colour, label=label)
    axes.fill_between(xs, mean - deviation, mean + deviation, color=colour, alpha=0.2, linewidth=0)
