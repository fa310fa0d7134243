"""What the report's figures share: colours, panels, legends and axes."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from sb3_fruitbot.report.aggregates import Estimate

#: Keyword arguments for ``plot``.
Style = Mapping[str, Any]
#: Each method's style.
Styles = Mapping[str, Style]
#: Names stay text, and so does the text of a PDF or an SVG.
SETTINGS: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "axes.grid": True,
    "grid.alpha": 0.3,
    "axes.axisbelow": True,
}
INCHES_PER_LETTER = 0.075
_MAX_MARKED_POINTS = 20


def method_styles(methods: Sequence[str]) -> Styles:
    """Twenty colours, of which the paler ten are dashed."""
    pairs = matplotlib.colormaps["tab20"](np.arange(20))
    colours = [*pairs[::2], *0.85 * pairs[1::2]]
    dashes = ["-", "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
    return {
        method: {"color": tuple(colours[index % 20][:3]), "linestyle": dashes[index // 10 % 4]}
        for index, method in enumerate(methods)
    }


def make_panels(count: int, narrow: bool = False) -> tuple[Figure, list[Axes]]:
    """
    A figure with a grid of ``count`` panels.

    :param narrow: Lay them out for a phone
    """
    columns = min(count, 4)
    if narrow or count == 4:
        columns = min(count, 2)
    rows = math.ceil(count / columns)
    if count == 1:
        size = (5.6, 3.6)
    elif narrow:
        size = (5.2, 1.9 * rows + 0.4)
    else:
        size = (3 * columns + 0.4, 2.4 * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def label_panels(panels: Sequence[Axes], x_label: str, y_label: str) -> None:
    columns = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes in panels[-columns:]:
        axes.set_xlabel(x_label)
    for axes in panels[::columns]:
        axes.set_ylabel(y_label)


def add_legend(figure: Figure, entries: Styles) -> None:
    """The legend goes under the panels, and the figure grows to hold it."""
    if not entries:
        return
    entry_width = 0.75 + INCHES_PER_LETTER * max(map(len, entries))
    width, height = figure.get_size_inches()
    per_row = max(1, int(width / entry_width))
    figure.set_size_inches(max(width, entry_width), height + 0.21 * math.ceil(len(entries) / per_row))
    handles = [Line2D([], [], **style) for style in entries.values()]
    # Before 3.10, matplotlib drops an entry whose label starts with an underscore, so the labels are set afterwards.
    blanks = [" "] * len(entries)
    legend = figure.legend(handles, blanks, loc="outside lower center", ncols=per_row, fontsize="small", frameon=False)
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)


def space_ticks(axes: Axes) -> None:
    """Give the x axis so few ticks that their labels never touch, even in a small panel."""
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))


def count_frames(axes: Axes) -> None:
    """Label the x axis as 0, 500k, 1M and so on, which is short for a run of any length."""
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def draw_estimate(axes: Axes, xs: np.ndarray, estimate: Estimate, style: Style) -> None:
    axes.plot(xs, estimate.value, marker="." if len(xs) <= _MAX_MARKED_POINTS else "", **style)
    if estimate.interval is not None:
        axes.fill_between(xs, *estimate.interval, color=style["color"], alpha=0.15, linewidth=0)


def render(figure: Figure, file_format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=file_format, dpi=130)
    # Laying it out takes longer than drawing it, and once is enough.
    figure.set_layout_engine(None)
    return content.getvalue()
