"""The tables of scores against a setting, and under each look."""

from collections.abc import Sequence

import pandas as pd

from sb3_fruitbot.report.tables.table import MISSING, Cell, Table

_SPREAD = "the mean and standard deviation across seeds"


def against_setting(key: str, rows: pd.DataFrame) -> tuple[pd.DataFrame, Table]:
    """:param rows: As ``against_settings`` gives them"""
    rows = rows.sort_values("value", kind="stable").sort_values(["game", "method"], kind="stable")
    headers = {"game": "Game", "method": "Method", "value": key}
    data, table = _spread_over(rows, headers, "levels", f"Final return against {key}, by the levels played: {_SPREAD}.")
    return data.rename(columns={"value": key}), table


def under_looks(rows: pd.DataFrame) -> tuple[pd.DataFrame, Table]:
    """:param rows: As ``under_looks`` gives them"""
    caption = f"Final return under each look, on the levels of the main score: {_SPREAD}. No model was trained under these."
    return _spread_over(rows, {"game": "Game", "method": "Method"}, "look", caption)


def _spread_over(rows: pd.DataFrame, headers: dict[str, str], column: str, caption: str) -> tuple[pd.DataFrame, Table]:
    """A column for each value of ``column``, and a row for each combination of the columns in ``headers``."""
    keys = list(headers)
    data = rows.groupby([*keys, column], sort=False)["return"].agg(["mean", "std", "count"]).reset_index()
    data = data.rename(columns={"mean": "return", "count": "seeds"})
    names = list(data[column].unique())
    body = []
    for values, of_row in data.groupby(keys, sort=False):
        cells = {row[column]: Cell.score(row["return"], 2, row["std"]) for _, row in of_row.iterrows()}
        body.append([*_key_cells(values), Cell(str(of_row["seeds"].max())), *(cells.get(name, MISSING) for name in names)])
    header = [*map(Cell, headers.values()), Cell("Seeds"), *(Cell(name.replace("_", " ").capitalize()) for name in names)]
    return data, Table(caption, header, body, n_keys=len(keys))


def _key_cells(values: Sequence[object]) -> list[Cell]:
    return [Cell(f"{value:g}" if isinstance(value, float) else str(value)) for value in values]
