"""Tables as CSV."""

import re

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = r"-?\d+(\.\d+)?(e[-+]?\d+)?"
#: A number by itself, with its deviation, or with its interval. None of these can call a function or read a cell.
_SCORE = re.compile(rf"{_NUMBER}( ± {_NUMBER}| \[{_NUMBER}, {_NUMBER}\])?", re.ASCII)


def to_csv(data: pd.DataFrame) -> str:
    return data.map(_guard).rename(columns=_guard).to_csv(index=False, float_format="%.10g")


def _guard(value: object) -> object:
    """A spreadsheet would run text such as ``=1+1``; after an apostrophe it stays text."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) and not _SCORE.fullmatch(value):
        return f"'{value}"
    return value
