"""The report's figures."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sb3_fruitbot.envs.atari.task import AtariTask
from sb3_fruitbot.report import drawing
from sb3_fruitbot.report.aggregates import Benchmark, Estimate
from sb3_fruitbot.report.curves import learning_curve, mean_over_seeds, paper_curve
from sb3_fruitbot.report.drawing import Style, Styles
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.naming import PAPER_LABEL, ZOO_LABEL
from sb3_fruitbot.report.wording import count_of

_SUMMARY_NAMES = ("Mean", "Median", "Interquartile mean")
#: Each x axis's label, and what the logged values are divided by.
_X_AXES = {"frames": ("Game frames", 1), "seconds": ("Wall time (minutes)", 60)}
_RETURN_NAMES = {"train": "training", "validation": "validation"}
_PAPER_STYLE: Style = {"color": "black", "linestyle": ":"}
_PUBLISHED_STYLE: Style = {"color": "0.45"}
_TITLE_LETTERS_PER_INCH = 11


def plot_curves(groups: Sequence[Group], styles: Styles, x: str, y: str, smooth: int = 1, narrow: bool = False) -> Figure:
    """
    A panel for each game, with each method's mean over seeds in a band of one standard deviation.

    :param x: ``frames`` or ``seconds``
    :param y: ``train`` or ``validation``
    :param smooth: The number of logged points that each point of a training curve is the mean of
    :param narrow: Lay it out for a phone
    """
    x_label, x_unit = _X_AXES[x]
    logged = [group for group in groups if any(run.curve(y, x).size for run in group.runs)]
    titles = sorted({group.title for group in logged or groups})
    figure, panels = drawing.make_panels(len(titles), narrow)
    drawn_methods = set()
    published_labels = []
    for title, axes in zip(titles, panels, strict=True):
        here = [group for group in groups if group.title == title]
        for group in here:
            curves = [learning_curve(run, y, x, smooth) for run in group.runs]
            curves = [curve for curve in curves if curve.size]
            if curves:
                grid, mean, deviation = mean_over_seeds(curves)
                band = np.array([mean - deviation, mean + deviation])
                drawing.draw_estimate(axes, grid / x_unit, Estimate(mean, band), styles[group.method])
                drawn_methods.add(group.method)
        paper = paper_curve(here, y)
        if x == "frames" and paper is not None:
            axes.plot(*paper, **_PAPER_STYLE)
            published_labels.append(_label_published_curve(here[0], y))
        _finish_panel(axes, title, x)

    drawing.label_panels(panels, x_label, f"Mean {_RETURN_NAMES[y]} return")
    entries = {method: style for method, style in styles.items() if method in drawn_methods}
    entries |= dict.fromkeys(published_labels, _PAPER_STYLE)
    drawing.add_legend(figure, entries)
    return figure


def plot_summaries(benchmark: Benchmark, styles: Styles, narrow: bool = False) -> Figure:
    """:param narrow: Stack the three panels, for a phone"""
    labels = [f"{method}\n{size.frames} frames, {count_of(size.n_seeds, 'seed')}" for method, size in benchmark.sizes.items()]
    label_width = drawing.INCHES_PER_LETTER * max(len(line) for label in labels for line in label.splitlines())
    panel_height = 0.6 + 0.38 * len(labels)
    if narrow:
        figure = Figure(figsize=(3.4 + label_width, 3 * panel_height + 0.8), layout="constrained")
        panels = figure.subplots(3, 1)
    else:
        figure = Figure(figsize=(8 + label_width, panel_height + 0.8), layout="constrained")
        panels = figure.subplots(1, 3, sharey=True)
    for index, axes in enumerate(panels):
        for row, (method, estimate) in enumerate(benchmark.summaries.items()):
            _draw_summary(axes, row, estimate, index, styles.get(method, _PUBLISHED_STYLE))
        axes.use_sticky_edges = False
        axes.margins(x=0.08)
        axes.set_yticks(range(len(labels)), labels, fontsize="small")
        axes.set(title=_SUMMARY_NAMES[index], ylim=(len(labels) - 0.4, -0.6))
        drawing.space_ticks(axes)
    _add_title(figure, f"{benchmark.coverage}, on {benchmark.section.levels}")
    figure.supxlabel("Normalised return", fontsize="medium")
    return figure


def plot_profiles(benchmark: Benchmark, styles: Styles) -> Figure:
    figure, (axes,) = drawing.make_panels(1)
    scores = np.concatenate([benchmark.scores(method) for method in benchmark.runs])
    thresholds = np.linspace(min(0, scores.min() - 0.05), max(1, scores.max()), 81)
    for method in benchmark.runs:
        drawing.draw_estimate(axes, thresholds, benchmark.profile(method, thresholds), styles[method])
    drawing.label_panels([axes], "Normalised return", "Share of runs above it")
    _add_legend_with_seeds(figure, benchmark, list(benchmark.runs), styles)
    _add_title(figure, f"{benchmark.coverage}, on {benchmark.section.levels}")
    return figure


def plot_sample_efficiency(benchmark: Benchmark, styles: Styles) -> Figure | None:
    """The interquartile mean against frames: of validation returns if every run has some, or else of training returns."""
    is_validated = all(run.curve("validation").size for method in benchmark.runs for run in benchmark.all_runs(method))
    column = "validation" if is_validated else "train"
    curves = {}
    for method in benchmark.runs:
        curve = benchmark.sample_efficiency(method, column)
        if curve is not None:
            curves[method] = curve
    if not curves:
        return None
    figure, (axes,) = drawing.make_panels(1)
    for method, (frames, estimate) in curves.items():
        drawing.draw_estimate(axes, frames, estimate, styles[method])
    drawing.count_frames(axes)
    drawing.space_ticks(axes)
    drawing.label_panels([axes], "Game frames", f"IQM of normalised {_RETURN_NAMES[column]} return")
    _add_legend_with_seeds(figure, benchmark, list(curves), styles)
    _add_title(figure, f"{benchmark.coverage}, in {benchmark.section.describe_training(benchmark.groups)}")
    return figure


def _label_published_curve(group: Group, y: str) -> str:
    if isinstance(group.task, AtariTask):
        return f"{ZOO_LABEL}, in training"
    return f"{PAPER_LABEL}, on its test levels" if y == "validation" else PAPER_LABEL


def _finish_panel(axes: Axes, title: str, x: str) -> None:
    # With its height given, matplotlib need not measure the panel to place the title.
    axes.set_title(textwrap.fill(title, 24), y=1)
    if not axes.lines:
        axes.text(0.5, 0.5, "No curve yet", ha="center", va="center", color="0.45", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    axes.set_xlim(left=0)
    if x == "frames":
        drawing.count_frames(axes)
    drawing.space_ticks(axes)
    axes.locator_params("y", nbins=5)


def _draw_summary(axes: Axes, row: int, estimate: Estimate, index: int, style: Style) -> None:
    if np.isnan(estimate.value[index]):
        axes.text(0.5, row, "n/a", ha="center", va="center", color="0.45", transform=axes.get_yaxis_transform())
        return
    if estimate.interval is None or np.isnan(estimate.interval[0, index]):
        axes.plot(estimate.value[index], row, "o", color=style["color"])
        return
    low, high = estimate.interval[:, index]
    axes.barh(row, high - low, 0.6, low, color=style["color"], alpha=0.7)
    axes.plot(estimate.value[index], row, "|", color="black", markersize=14)


def _add_legend_with_seeds(figure: Figure, benchmark: Benchmark, methods: Sequence[str], styles: Styles) -> None:
    entries = {f"{method}: {count_of(len(benchmark.runs[method]), 'seed')}": styles[method] for method in methods}
    drawing.add_legend(figure, entries)


def _add_title(figure: Figure, coverage: str) -> None:
    """A figure goes into a paper by itself, so it says which games and levels it covers."""
    title = f"Across {coverage}"
    figure.suptitle(textwrap.fill(title, int(_TITLE_LETTERS_PER_INCH * figure.get_figwidth())), fontsize="medium")
