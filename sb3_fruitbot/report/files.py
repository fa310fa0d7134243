"""The files beside the page. Each is written whole or not at all, and an error names the file."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from sb3_fruitbot.common.files import write_bytes, write_text
from sb3_fruitbot.report.drawing import render
from sb3_fruitbot.report.formats.latex import to_latex
from sb3_fruitbot.report.formats.markdown import to_markdown
from sb3_fruitbot.report.formats.spreadsheet import to_csv
from sb3_fruitbot.report.tables.table import Table


class Picture(NamedTuple):
    """A figure as the page holds it. ``narrow_source`` is another layout of it, for a phone."""

    source: str
    narrow_source: str | None


class Files:
    """:param page: The files' names start as its own does, and the rest of each is the report's choice and never a user's"""

    def __init__(self, page: Path) -> None:
        self._page = page

    def path(self, name: str) -> Path:
        return self._page.with_name(f"{self._page.stem}_{name}")

    def write_tables(self, name: str, data: pd.DataFrame, tables: Sequence[Table]) -> None:
        """The data as ``.csv``, and the tables as ``.md`` and ``.tex``."""
        write_text(self.path(f"{name}.csv"), to_csv(data))
        write_text(self.path(f"{name}.md"), to_markdown(tables))
        write_text(self.path(f"{name}.tex"), to_latex(tables, self.path(name).name))

    def write_figure(self, name: str, figure: Figure, narrow: Figure | None = None) -> Picture:
        """As ``.png``, ``.pdf`` and ``.svg``. The narrow layout is only for the page."""
        contents = {file_format: render(figure, file_format) for file_format in ("png", "pdf", "svg")}
        for file_format, content in contents.items():
            write_bytes(self.path(f"{name}.{file_format}"), content)
        narrow_source = None if narrow is None else data_uri(render(narrow, "png"), "png")
        return Picture(data_uri(contents["png"], "png"), narrow_source)


def data_uri(content: bytes, file_format: str) -> str:
    return f"data:image/{file_format};base64,{base64.b64encode(content).decode()}"
