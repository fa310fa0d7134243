"""Putting the report's files together."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from sb3_fruitbot.lookup import reading_only
from sb3_fruitbot.report import plots, tables
from sb3_fruitbot.report.aggregates import Benchmark, Estimate
from sb3_fruitbot.report.clips import write_clips
from sb3_fruitbot.report.export import format_cell, write_table
from sb3_fruitbot.report.naming import Group, games_of, group_runs
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.storage.files import write_text

#: Each clip is played again, which takes a moment, so a larger report has none unless they are asked for.
_MAX_GROUPS_WITH_CLIPS = 12
_DEFAULT_CLIPS = 3


def write_report(
    runs: Sequence[StoredRun], page: Path, n_clips: int | None = None, published: bool = False, load_models: bool = False
) -> None:
    """
    Write ``page``, and its figures, tables and clips beside it under names that start as its own does.

    :param published: Put published scores beside those of the runs
    :param load_models: Whether clips may need code that the runs name. All else is made from plain data.
    """

    def beside(name: str) -> Path:
        return page.with_name(f"{page.stem}_{name}")

    groups = group_runs(runs)
    benchmark = Benchmark(groups)
    summaries = {method: benchmark.summary(method) for method in benchmark.runs}
    all_tables = {
        "games": tables.game_table(groups, published),
        "aggregates": tables.aggregate_table(benchmark, summaries, published),
        "improvement": tables.improvement_table(benchmark),
        "scores": tables.score_table(groups),
        "runs": tables.run_table(groups),
        "settings": tables.settings_table(groups),
    }
    for name, table in all_tables.items():
        write_table(table, beside(name))
    with matplotlib.rc_context(plots.SETTINGS):
        figures = {name: _save(figure, beside(name)) for name, figure in _figures(groups, benchmark, summaries) if figure}

    n_clips = _DEFAULT_CLIPS * (len(groups) <= _MAX_GROUPS_WITH_CLIPS) if n_clips is None else n_clips
    with nullcontext() if load_models else reading_only():
        clips = [
            {**clip, "source": _data_uri(clip["path"]), "group": group}
            for number, group in enumerate(groups, start=1)
            for clip in write_clips(group, n_clips, beside(f"worst_{number}_"))
        ]
    wrappers = {
        group.method: ", ".join(str(part.name).rpartition(".")[2] for part in task.wrappers.batched)
        for group in groups
        if (task := group.runs[0].record.task).reference_curve() is not None
    }
    unlike_paper = {names: [method for method in wrappers if wrappers[method] == names] for names in wrappers.values()}
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["cell"] = format_cell
    parts = {"figures": figures, "clips": clips, "unlike_paper": unlike_paper, "benchmark": benchmark, "published": published}
    write_text(page, environment.get_template("page.html").render(**parts, **all_tables, n_games=len(games_of(groups))))


def _figures(
    groups: Sequence[Group], benchmark: Benchmark, summaries: dict[str, Estimate]
) -> Iterator[tuple[str, Figure | None]]:
    styles = plots.method_styles(groups)
    for x in ("frames", "seconds"):
        for y in ("train", "validation"):
            yield f"{y}_{x}", plots.plot_curves(groups, styles, x, y)
    if len(benchmark.games) > 1:
        yield "aggregates", plots.plot_summaries(summaries, styles)
        yield "profiles", plots.plot_profiles(benchmark, styles)
        yield "sample_efficiency", plots.plot_sample_efficiency(benchmark, styles)


def _save(figure: Figure, stem: Path) -> str:
    for suffix in ("png", "pdf", "svg"):
        figure.savefig(f"{stem}.{suffix}", dpi=130)
        # Laying it out takes longer than drawing it, and once is enough.
        figure.set_layout_engine(None)
    return _data_uri(Path(f"{stem}.png"))


def _data_uri(path: Path) -> str:
    return f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"
