"""Putting the report together."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import pandas as pd

from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.common.trust import reading_only
from sb3_fruitbot.report import drawing, plots
from sb3_fruitbot.report.aggregates import Benchmark, find_benchmarks
from sb3_fruitbot.report.clips import write_clips
from sb3_fruitbot.report.files import Files, Picture, data_uri
from sb3_fruitbot.report.groups import Group, methods_of
from sb3_fruitbot.report.published import describe_track, describe_unpublished
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.report.sections import Section
from sb3_fruitbot.report.selection import select
from sb3_fruitbot.report.tables import across_games, details
from sb3_fruitbot.report.tables.games import game_data, game_table
from sb3_fruitbot.report.tables.table import Table

#: Each clip is played again, which takes a moment, so a larger report has none unless they are asked for.
_MAX_GROUPS_WITH_CLIPS = 12
_DEFAULT_CLIPS = 3
#: More methods than this do not fit side by side on the page.
_MAX_COLUMNS = 11


class _Comparison(NamedTuple):
    """What the page shows of a benchmark. ``stem`` starts the names of its aggregates' files."""

    benchmark: Benchmark
    stem: str
    aggregates: Table
    improvements: Table
    pictures: dict[str, Picture]


def write_report(
    runs: Sequence[StoredRun],
    page: Path,
    n_clips: int | None = None,
    published: bool = False,
    load_models: bool = False,
    *,
    games: Sequence[str] = (),
    methods: Sequence[str] = (),
    smooth: int = 1,
) -> None:
    """
    Write ``page``, and its figures, tables and clips beside it under names that start as its own does.

    :param n_clips: The number of worst episodes to show of each method on each game
    :param published: Put published scores beside those of the runs
    :param load_models: Whether clips may need code that the runs name. All else is made from plain data.
    :param games: Show only these
    :param methods: Show only these, in this order
    :param smooth: The number of logged points that each point of a training curve is the mean of
    """
    groups, sections = select(runs, games, methods, published)
    files, styles = Files(page), drawing.method_styles(methods_of(groups))

    game_tables = [game_table(section) for section in sections]
    files.write_tables("games", game_data(sections), game_tables)
    detail_tables = {}
    for name, make in {"scores": details.scores, "runs": details.runs, "settings": details.settings}.items():
        data, detail_tables[name] = make(groups)
        files.write_tables(name, data, [detail_tables[name]])
    with matplotlib.rc_context(drawing.SETTINGS):
        comparisons = _write_comparisons(files, sections, styles)
        curves = _write_curves(files, groups, styles, smooth)
    with nullcontext() if load_models else reading_only():
        clips = _write_clips(files, groups, n_clips)

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["side_by_side"] = lambda table: table.split([1] * len(table.header), _MAX_COLUMNS)
    text = environment.get_template("page.html").render(
        sections=zip(sections, game_tables, comparisons, strict=True),
        published=published,
        describe_unpublished=describe_unpublished,
        groups=groups,
        curves=curves,
        smooth=smooth,
        tracks=[describe_track(track) for track in dict.fromkeys(group.track for group in groups) if track],
        unlike_paper=_methods_by_wrappers(groups),
        details=detail_tables,
        clips=clips,
    )
    write_text(page, text)


def _write_comparisons(files: Files, sections: Sequence[Section], styles: drawing.Styles) -> list[list[_Comparison]]:
    """Those of each section. The files of the first have plain names, and those of the others end in _2, _3 and so on."""
    comparisons: list[list[_Comparison]] = []
    count = 0
    for section in sections:
        comparisons.append([])
        for benchmark in find_benchmarks(section):
            count += 1
            comparisons[-1].append(_write_comparison(files, benchmark, styles, f"_{count}" if count > 1 else ""))
    if count == 0:
        files.write_tables("aggregates", pd.DataFrame(columns=across_games.AGGREGATE_COLUMNS), [])
        files.write_tables("improvement", pd.DataFrame(columns=across_games.IMPROVEMENT_COLUMNS), [])
    return comparisons


def _write_comparison(files: Files, benchmark: Benchmark, styles: drawing.Styles, suffix: str) -> _Comparison:
    data, aggregates = across_games.aggregates(benchmark)
    files.write_tables(f"aggregates{suffix}", data, [aggregates])
    data, improvements = across_games.improvements(benchmark)
    files.write_tables(f"improvement{suffix}", data, [improvements])
    pictures = {}
    if len(benchmark.games) > 1:
        wide, narrow = plots.plot_summaries(benchmark, styles), plots.plot_summaries(benchmark, styles, narrow=True)
        pictures["aggregates"] = files.write_figure(f"aggregates{suffix}", wide, narrow)
        pictures["profiles"] = files.write_figure(f"profiles{suffix}", plots.plot_profiles(benchmark, styles))
        if figure := plots.plot_sample_efficiency(benchmark, styles):
            pictures["sample_efficiency"] = files.write_figure(f"sample_efficiency{suffix}", figure)
    return _Comparison(benchmark, files.path(f"aggregates{suffix}").name, aggregates, improvements, pictures)


def _write_curves(files: Files, groups: Sequence[Group], styles: drawing.Styles, smooth: int) -> dict[str, Picture]:
    """All four are written. Those that have a curve are returned, by what each shows in words."""
    pictures = {}
    for x in ("frames", "seconds"):
        for y in ("train", "validation"):
            figure, narrow = plots.plot_curves(groups, styles, x, y, smooth), None
            if len(figure.axes) > 2:
                narrow = plots.plot_curves(groups, styles, x, y, smooth, narrow=True)
            picture = files.write_figure(f"{y}_{x}", figure, narrow)
            if any(axes.lines for axes in figure.axes):
                pictures[f"Mean {y} return against {x}"] = picture
    return pictures


def _write_clips(files: Files, groups: Sequence[Group], count: int | None) -> list[dict[str, Any]]:
    # The baseline is shipped without its episodes.
    own_groups = [group for group in groups if not group.runs[0].is_baseline]
    if count is None:
        count = _DEFAULT_CLIPS if len(own_groups) <= _MAX_GROUPS_WITH_CLIPS else 0
    return [
        {**clip, "source": data_uri(clip["path"].read_bytes(), "gif"), "group": group}
        for number, group in enumerate(own_groups, start=1)
        for clip in write_clips(group, count, files.path(f"worst_{number}_"))
    ]


def _methods_by_wrappers(groups: Sequence[Group]) -> dict[str, list[str]]:
    """The wrappers of the methods that are drawn beside the paper's PPO, which had none."""
    found = defaultdict(list)
    for group in groups:
        if group.track and group.task.wrappers.batched:
            found[", ".join(str(part.name).rpartition(".")[2] for part in group.task.wrappers.batched)].append(group)
    return {wrappers: methods_of(members) for wrappers, members in found.items()}
