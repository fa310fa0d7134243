"""Writing a table for a spreadsheet, a README or a paper. Names stay text in each."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from sb3_fruitbot.storage.files import write_text

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "\n": " "},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def format_cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def write_table(table: pd.DataFrame, stem: Path) -> None:
    """As ``.csv``, ``.md`` and ``.tex``; the last needs LaTeX's booktabs."""
    guarded = table.map(_as_spreadsheet_text).rename(columns=_as_spreadsheet_text)
    write_text(Path(f"{stem}.csv"), guarded.to_csv(index=False, float_format="%.10g"))
    rows = [list(table.columns), *([format_cell(value) for value in row] for row in table.itertuples(index=False))]

    head, *body = (
        "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.split())) for cell in row) + " |"
        for row in rows
    )
    write_text(Path(f"{stem}.md"), "\n".join([head, "|---" * len(table.columns) + "|", *body, ""]))

    head, *body = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in rows)
    opening = r"\begin{tabular}{l" + "r" * (len(table.columns) - 1) + "}"
    write_text(
        Path(f"{stem}.tex"), "\n".join([opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
    )


def _as_spreadsheet_text(value: Any) -> Any:
    """A spreadsheet would run text such as ``=1+1``; after an apostrophe it stays text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
