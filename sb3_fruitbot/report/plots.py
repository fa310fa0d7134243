"""The report's figures."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sb3_fruitbot.report.aggregates import Benchmark, Estimate
from sb3_fruitbot.report.naming import Group, games_of, methods_of

#: A method's keyword arguments for ``plot``.
Styles = Mapping[str, Mapping[str, Any]]
#: Names stay text, and so does the text of a PDF or an SVG.
SETTINGS: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.axisbelow": True,
}
SUMMARY_NAMES = ("Mean", "Median", "Interquartile mean")
_X_AXES = {"frames": ("Game frames (millions)", 1e6), "seconds": ("Wall time (minutes)", 60)}
_PAPER_STYLE: dict[str, Any] = {"color": "black", "linestyle": ":"}
_PAPER_COLUMNS = {"train": ("train", "Paper's PPO"), "validation": ("test", "Paper's PPO, on its test levels")}
_LEGEND_INCHES_PER_LETTER = 0.075


def method_styles(groups: Sequence[Group]) -> Styles:
    """Twenty colours, of which the paler ten are dashed."""
    pairs = matplotlib.colormaps["tab20"](np.arange(20))
    colours, dashes = [*pairs[::2], *0.85 * pairs[1::2]], ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
    return {
        method: {"color": tuple(colours[index % 20][:3]), "linestyle": dashes[index // 10 % 4]}
        for index, method in enumerate(methods_of(groups))
    }


def plot_curves(groups: Sequence[Group], styles: Styles, x: str, y: str) -> Figure:
    """A panel for each game, with each method's mean over seeds in a band of one standard deviation."""
    games, (x_label, x_unit), (paper_column, paper_label) = games_of(groups), _X_AXES[x], _PAPER_COLUMNS[y]
    figure, panels = _panels(len(games))
    shown: dict[str, Mapping[str, Any]] = {}
    for game, axes in zip(games, panels, strict=True):
        here = [group for group in groups if group.game == game]
        for group in here:
            if curves := [curve for run in group.runs if (curve := run.curve(y, x)).size]:
                # The grid is the longest run's. Where a run has not got to, it is left out of the mean.
                grid = max((xs for xs, _ in curves), key=np.max)
                seeds = pd.DataFrame([_resample(xs, ys, grid) for xs, ys in curves])
                mean, deviation = seeds.mean().to_numpy(), seeds.std().to_numpy()
                _draw(
                    axes, grid / x_unit, Estimate(mean, np.array([mean - deviation, mean + deviation])), styles[group.method]
                )
                shown[group.method] = styles[group.method]
        papers = [curve for group in here if (curve := group.runs[0].record.task.reference_curve()) is not None]
        if x == "frames" and papers:
            longest = max(run.frames for group in here for run in group.runs)
            paper = papers[0][: max(2, papers[0]["frames"].searchsorted(longest) + 1)]
            axes.plot(paper["frames"] / x_unit, paper[paper_column], **_PAPER_STYLE)
            shown[paper_label] = _PAPER_STYLE
        axes.set_title(game, y=1)
        axes.set_xlim(left=0)
        axes.locator_params(nbins=5)
    order = [*styles, paper_label]
    return _finish(
        figure,
        panels,
        x_label,
        f"Mean {'training' if y == 'train' else y} return",
        {name: shown[name] for name in order if name in shown},
    )


def plot_summaries(summaries: Mapping[str, Estimate], styles: Styles) -> Figure:
    width = 8 + _LEGEND_INCHES_PER_LETTER * max(map(len, summaries))
    figure = Figure(figsize=(width, 1.1 + 0.32 * len(summaries)), layout="constrained")
    for index, axes in enumerate(figure.subplots(1, 3, sharey=True)):
        for row, (method, (values, intervals)) in enumerate(summaries.items()):
            if intervals is not None:
                axes.barh(row, np.ptp(intervals[:, index]), 0.6, intervals[0, index], color=styles[method]["color"], alpha=0.7)
            axes.plot(values[index], row, "|", color="black", markersize=14)
        axes.use_sticky_edges = False
        axes.set(
            title=SUMMARY_NAMES[index],
            yticks=range(len(summaries)),
            yticklabels=list(summaries),
            ylim=(len(summaries) - 0.4, -0.6),
        )
    figure.supxlabel("Normalised return on unseen levels", fontsize="medium")
    return figure


def plot_profiles(benchmark: Benchmark, styles: Styles) -> Figure:
    figure, (axes,) = _panels(1)
    scores = np.concatenate([benchmark.scores(method) for method in benchmark.runs])
    thresholds = np.linspace(min(0, scores.min() - 0.05), max(1, scores.max()), 81)
    for method in benchmark.runs:
        _draw(axes, thresholds, benchmark.profile(method, thresholds), styles[method])
    shown = {method: styles[method] for method in benchmark.runs}
    return _finish(figure, [axes], "Normalised return on unseen levels", "Share of runs above it", shown)


def plot_sample_efficiency(benchmark: Benchmark, styles: Styles) -> Figure | None:
    """On validation levels if every run has a curve of those, and otherwise on training levels."""
    runs = [run for seeds in benchmark.runs.values() for seed in seeds for run in seed]
    column, levels = ("validation",) * 2 if all(len(run.curve("validation")[0]) > 1 for run in runs) else ("train", "training")
    curves = {method: curve for method in benchmark.runs if (curve := benchmark.sample_efficiency(method, column))}
    if not curves:
        return None
    figure, (axes,) = _panels(1)
    for method, (frames, estimate) in curves.items():
        _draw(axes, frames / 1e6, estimate, styles[method])
    shown = {method: styles[method] for method in curves}
    return _finish(figure, [axes], _X_AXES["frames"][0], f"IQM of normalised {levels} return", shown)


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, 2 if count == 4 else 4)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(5.6, 3.6) if count == 1 else (3 * columns + 0.4, 2.4 * rows + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _finish(figure: Figure, panels: list[Axes], x_label: str, y_label: str, shown: Styles) -> Figure:
    """The legend goes under the panels, and the figure grows to hold it."""
    columns = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes in panels[-columns:]:
        axes.set_xlabel(x_label)
    for axes in panels[::columns]:
        axes.set_ylabel(y_label)
    if shown:
        entry_width = 0.75 + _LEGEND_INCHES_PER_LETTER * max(map(len, shown))
        width, height = figure.get_size_inches()
        per_row = max(1, int(width / entry_width))
        figure.set_size_inches(max(width, entry_width), height + 0.21 * math.ceil(len(shown) / per_row))
        handles = [Line2D([], [], **style) for style in shown.values()]
        figure.legend(handles, list(shown), loc="outside lower center", ncols=per_row, fontsize="small", frameon=False)
    return figure


def _resample(xs: np.ndarray, ys: np.ndarray, grid: np.ndarray) -> np.ndarray:
    # Seeds log at slightly different frames and times, so each is stretched by half a log interval.
    slack = xs.max() / len(xs) / 2
    return np.where(grid <= xs.max() + slack, np.interp(grid, xs, ys), np.nan)


def _draw(axes: Axes, xs: np.ndarray, estimate: Estimate, style: Mapping[str, Any]) -> None:
    axes.plot(xs, estimate.value, marker="." if len(xs) < 20 else "", **style)
    if estimate.interval is not None:
        axes.fill_between(xs, *estimate.interval, color=style["color"], alpha=0.15, linewidth=0)
