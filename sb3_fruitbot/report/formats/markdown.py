"""Tables as Markdown."""

import re
from collections.abc import Sequence

from sb3_fruitbot.report.tables.table import Cell, Row, Table


def to_markdown(tables: Sequence[Table]) -> str:
    """Each table, with its caption under it."""
    blocks = []
    for table in tables:
        header = [_on_one_line(cell) for cell in table.header]
        lines = [_row(header), "|---" * len(header) + "|", *map(_row, table.rows)]
        blocks.append("\n".join([*lines, "", _escape(table.caption), ""]))
    return "\n".join(blocks)


def _on_one_line(cell: Cell) -> Cell:
    if not cell.detail:
        return cell
    return Cell(f"{cell.text} ({', '.join(cell.detail.splitlines())})")


def _row(row: Row) -> str:
    return "| " + " | ".join(map(_cell, row)) + " |"


def _cell(cell: Cell) -> str:
    text = _escape(str(cell))
    return f"**{text}**" if cell.is_best else text


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
