"""The figures of scores against a setting, and under each look."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from sb3_fruitbot.report import drawing
from sb3_fruitbot.report.drawing import Styles

#: Values that span this factor get a logarithmic axis.
_WIDE_RANGE = 8
_MAX_TICKS = 6


def plot_against_setting(key: str, rows: pd.DataFrame) -> Figure:
    """A panel for each game. Training levels are dashed, and bars span one standard deviation across seeds."""
    styles = drawing.method_styles(list(rows["method"].unique()))
    by_game = rows.groupby("game")
    figure, panels = drawing.make_panels(len(by_game))
    entries = {}
    for (game, of_game), axes in zip(by_game, panels, strict=True):
        for (method, levels), line in of_game.groupby(["method", "levels"], sort=False):
            style = {"color": styles[method]["color"], "linestyle": "--" if levels == "training" else "-", "marker": "."}
            returns = line.groupby("value")["return"]
            axes.errorbar(returns.mean().index, returns.mean(), returns.std().fillna(0), **style)
            entries[f"{method}, {levels}"] = style
        values = np.sort(of_game["value"].unique())
        if values[0] > 0 and values[-1] >= _WIDE_RANGE * values[0]:
            axes.set_xscale("log")
            axes.minorticks_off()
        axes.set_xticks(values[:: len(values) // (_MAX_TICKS + 1) + 1])
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if values[-1] >= 10_000 else "{x:g}")
        axes.set_title(str(game))
    drawing.label_panels(panels, key, "Mean final return")
    drawing.add_legend(figure, entries)
    return figure


def plot_looks(rows: pd.DataFrame, styles: Styles) -> Figure:
    """A panel for each game, with a bar for each method under each look."""
    looks = list(rows["look"].unique())
    methods = list(rows["method"].unique())
    by_game = rows.groupby("game")
    figure, panels = drawing.make_panels(len(by_game))
    height = 0.8 / len(methods)
    for (game, of_game), axes in zip(by_game, panels, strict=True):
        for method, of_method in of_game.groupby("method"):
            returns = of_method.groupby("look")["return"].agg(["mean", "std"]).reindex(looks)
            places = np.arange(len(looks)) + height * (methods.index(method) + 0.5) - 0.4
            axes.barh(places, returns["mean"], height, xerr=returns["std"].fillna(0), color=styles[method]["color"])
        axes.set_yticks(range(len(looks)), [look.replace("_", " ") for look in looks], fontsize="small")
        axes.set(title=str(game), ylim=(len(looks) - 0.5, -0.5))
        drawing.space_ticks(axes)
    drawing.label_panels(panels, "Mean final return", "")
    drawing.add_legend(figure, {method: {"color": styles[method]["color"], "linewidth": 6} for method in methods})
    return figure
