"""A table as people read it, on the page, in Markdown and in LaTeX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd


@dataclass(frozen=True)
class Cell:
    """
    :param deviation: Shown after the text and ``±``, in small type
    :param detail: Shown under the text, in small type, such as an interval
    :param value: The score that the text shows, by which the best cell is found
    """

    text: str
    deviation: str = ""
    detail: str = ""
    value: float = math.nan
    is_best: bool = False

    @classmethod
    def of(cls, value: object) -> "Cell":
        if pd.isna(value):
            return MISSING
        if isinstance(value, float):
            return cls(f"{value:.2f}")
        if isinstance(value, int):
            return cls(f"{value:,}")
        return cls(str(value))

    @classmethod
    def score(cls, value: float, decimals: int, deviation: float = math.nan) -> "Cell":
        if math.isnan(value):
            return MISSING
        spread = "" if math.isnan(deviation) else f"{deviation:.{decimals}f}"
        # Adding 0 turns -0.0 into 0.0.
        rounded = round(value, decimals) + 0
        return cls(f"{rounded:.{decimals}f}", spread, value=rounded)

    def __str__(self) -> str:
        deviation = self.deviation and f"± {self.deviation}"
        return " ".join(filter(None, [self.text, deviation, self.detail]))


MISSING = Cell("n/a")
Row = list[Cell]


@dataclass(frozen=True)
class Table:
    """
    Cells are found by position and never by name, so a method or a game may be called anything.

    :param footer: Rows that sum up the others
    :param n_keys: How many of the first columns say what a row is about
    """

    caption: str
    header: Row
    body: list[Row]
    footer: list[Row] = field(default_factory=list)
    n_keys: int = 1

    @property
    def rows(self) -> list[Row]:
        return [*self.body, *self.footer]

    def split(self, widths: Sequence[float], max_width: float) -> list["Table"]:
        """
        The fewest tables that each fit in ``max_width``, of about equal widths. All have the key columns.

        :param widths: Of each column, in any unit
        """
        parts = self._pack(widths, max_width)
        # Narrow the limit for as long as that needs no further table, so that the last is not a lone column.
        for limit in range(int(max_width), 0, -1):
            narrower = self._pack(widths, limit)
            if len(narrower) > len(parts):
                break
            parts = narrower
        return [self._with_columns(part) for part in parts]

    def _pack(self, widths: Sequence[float], max_width: float) -> list[list[int]]:
        keys = list(range(self.n_keys))
        parts = [keys.copy()]
        for column in range(self.n_keys, len(self.header)):
            if parts[-1] != keys and sum(widths[index] for index in [*parts[-1], column]) > max_width:
                parts.append(keys.copy())
            parts[-1].append(column)
        return parts

    def _with_columns(self, columns: Sequence[int]) -> "Table":
        def pick(row: Row) -> Row:
            return [row[column] for column in columns]

        return replace(self, header=pick(self.header), body=list(map(pick, self.body)), footer=list(map(pick, self.footer)))


def mark_best(cells: Sequence[Cell]) -> Row:
    """The cells, with the highest score marked, and any that ties with it as shown. A lone score beats nothing."""
    values = [cell.value for cell in cells if not math.isnan(cell.value)]
    if len(values) < 2:
        return list(cells)
    return [replace(cell, is_best=cell.value == max(values)) for cell in cells]
