"""Putting the report's files together."""

import base64
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from sb3_fruitbot.lookup import reading_only
from sb3_fruitbot.report.clips import write_clips
from sb3_fruitbot.report.plots import has_papers_setting, plot_curves
from sb3_fruitbot.report.runs import Group
from sb3_fruitbot.report.tables import run_table, score_table, settings_table, write_csv
from sb3_fruitbot.storage.files import write_text


def write_report(groups: Sequence[Group], page: Path, n_clips: int, load_models: bool = False) -> None:
    """
    Write ``page``, and its plots, tables and clips beside it under names that start as its own does.

    :param load_models: Whether clips may need code that the runs name. All else is made from plain data.
    """

    def beside(name: str) -> Path:
        return page.with_name(f"{page.stem}_{name}")

    tables = {"scores": score_table(groups), "runs": run_table(groups), "settings": settings_table(groups)}
    for name, table in tables.items():
        write_csv(table, beside(f"{name}.csv"))

    plots = []
    for x in ("frames", "seconds"):
        for y in ("train", "validation"):
            plot_curves(groups, x, y, path := beside(f"{y}_{x}.png"))
            plots.append({"source": _data_uri(path), "description": f"Mean {y} return against {x}"})

    with nullcontext() if load_models else reading_only():
        clips = [
            {**clip, "source": _data_uri(clip["path"]), "group": group.letter}
            for group in groups
            for clip in write_clips(group, n_clips, beside(f"worst_{group.letter}"))
        ]

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["cell"] = _format_cell
    with_paper = [group for group in groups if has_papers_setting(group)]
    wrappers = {
        group.letter: [str(part.name).rpartition(".")[2] for part in group.runs[0].record.task.wrappers.batched]
        for group in with_paper
    }
    write_text(
        page, environment.get_template("page.html").render(plots=plots, clips=clips, paper_comparisons=wrappers, **tables)
    )


def _data_uri(path: Path) -> str:
    return f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _format_cell(value: Any) -> str:
    if pd.isna(value):
        return "n/a"
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
