"""The page and the files beside it. They replace an earlier report as a whole, and nothing else."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from sb3_fruitbot.common.replacing import check_replaceable, find_earlier_outputs, replacing_outputs
from sb3_fruitbot.report.drawing import render
from sb3_fruitbot.report.formats.latex import to_latex
from sb3_fruitbot.report.formats.markdown import to_markdown
from sb3_fruitbot.report.formats.spreadsheet import to_csv
from sb3_fruitbot.report.tables.table import Table
from sb3_fruitbot.storage.migrations.reports import was_written_with

#: Every name that a report may give a file, after the name of its page and an underscore.
_NAMES = (
    r"(games|scores|runs|settings|looks|(aggregates|improvement|against)(_\d+)?)\.(csv|md|tex)"
    r"|((train|validation)_(frames|seconds)|looks|(aggregates|profiles|sample_efficiency|against)(_\d+)?)\.(png|pdf|svg)"
    r"|worst_\d+_\d+\.gif"
)
#: Both of these are in the head of page.html.
_TITLE = b"<title>sb3-fruitbot report</title>"
_DIGESTS = re.compile(rb'<meta name="sb3-fruitbot-files" content="([^"]*)">')


class Picture(NamedTuple):
    """A figure as the page holds it. ``narrow_source`` is another layout of it, for a phone."""

    source: str
    narrow_source: str | None


class Files:
    """
    Collects a report's files, so that none is written until all are made.

    :param page: The other files lie beside it, and their names start as its own does
    """

    def __init__(self, page: Path) -> None:
        self._page = page
        self._contents: dict[str, bytes] = {}

    def path(self, name: str) -> Path:
        return self._page.with_name(f"{self._page.stem}_{name}")

    def add(self, name: str, content: bytes) -> None:
        self._contents[name] = content

    def add_tables(self, name: str, data: pd.DataFrame, tables: Sequence[Table]) -> None:
        """The data as ``.csv``, and the tables as ``.md`` and ``.tex``."""
        self.add(f"{name}.csv", to_csv(data).encode())
        self.add(f"{name}.md", to_markdown(tables).encode())
        self.add(f"{name}.tex", to_latex(tables, self.path(name).name).encode())

    def add_figure(self, name: str, figure: Figure, narrow: Figure | None = None) -> Picture:
        """As ``.png``, ``.pdf`` and ``.svg``. The narrow layout is only for the page."""
        for file_format in ("png", "pdf", "svg"):
            self.add(f"{name}.{file_format}", render(figure, file_format))
        narrow_source = None
        if narrow is not None:
            narrow_source = data_uri(render(narrow, "png"), "png")
        return Picture(data_uri(self._contents[f"{name}.png"], "png"), narrow_source)

    def digests(self) -> str:
        """The files' digests as JSON. The page holds them, so that the next report can tell these files from a user's."""
        return json.dumps([_digest(content) for content in self._contents.values()])

    def write(self, page_text: str) -> None:
        # The page vouches for the other files, so it is the last to go and the first to come.
        with replacing_outputs(find_earlier_report(self._page)) as write:
            write(self._page, page_text.encode())
            for name, content in self._contents.items():
                write(self.path(name), content)


def find_earlier_report(page: Path) -> list[Path]:
    """The files that a report at ``page`` would replace, with the page last. A user's file in their place is refused."""
    check_replaceable(page, "a report's page", lambda path: _TITLE in path.read_bytes())
    text = page.read_bytes() if page.is_file() else b""
    listed = _DIGESTS.search(text)

    def is_of_this_page(path: Path) -> bool:
        if listed is None:
            return _TITLE in text and was_written_with(path, page)
        return _digest(path.read_bytes()) in json.loads(html.unescape(listed[1].decode()))

    names = f"{re.escape(page.stem)}_({_NAMES})"
    return [*find_earlier_outputs(page.parent, names, f"a file of {page.name}", is_of_this_page), page]


def data_uri(content: bytes, file_format: str) -> str:
    return f"data:image/{file_format};base64,{base64.b64encode(content).decode()}"


def _digest(content: bytes) -> str:
    # Git may change the ends of a table's lines.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
