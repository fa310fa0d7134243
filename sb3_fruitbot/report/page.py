"""Putting the report together."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
import pandas as pd

from sb3_fruitbot.common.trust import reading_only
from sb3_fruitbot.report import drawing, plots, studies, study_plots
from sb3_fruitbot.report.aggregates import Benchmark, find_benchmarks
from sb3_fruitbot.report.clips import write_clips
from sb3_fruitbot.report.files import Files, Picture, data_uri, find_earlier_report
from sb3_fruitbot.report.groups import Group, methods_of
from sb3_fruitbot.report.paths import hide_paths
from sb3_fruitbot.report.published import describe_track, describe_unpublished
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.report.sections import Section
from sb3_fruitbot.report.selection import select
from sb3_fruitbot.report.tables import across_games, details
from sb3_fruitbot.report.tables import studies as study_tables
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


class _Study(NamedTuple):
    title: str
    table: Table
    picture: Picture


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
    They take the place of all the files of an earlier report of that name.

    :param n_clips: The number of worst episodes to show of each method on each game
    :param published: Put published scores beside those of the runs
    :param load_models: Whether clips may need code that the runs name. All else is made from plain data.
    :param games: Show only these
    :param methods: Show only these, in this order
    :param smooth: The number of logged points that each point of a training curve is the mean of
    """
    groups, sections = select(runs, games, methods, published)
    # A file that is in the way is refused now, and not after the drawing.
    find_earlier_report(page)
    files = Files(page)
    styles = drawing.method_styles(methods_of(groups))

    game_tables = [game_table(section) for section in sections]
    files.add_tables("games", game_data(sections), game_tables)
    detail_tables = {}
    for name, make in {"scores": details.scores, "runs": details.runs, "settings": details.settings}.items():
        data, detail_tables[name] = make(groups)
        files.add_tables(name, data, [detail_tables[name]])
    with matplotlib.rc_context(drawing.SETTINGS):
        comparisons = _add_comparisons(files, sections, styles)
        found_studies = _add_studies(files, groups, styles)
        curves = _add_curves(files, groups, styles, smooth)
    with nullcontext() if load_models else reading_only():
        clips = _add_clips(files, groups, n_clips)

    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["side_by_side"] = lambda table: table.split([1] * len(table.header), _MAX_COLUMNS)
    text = environment.get_template("page.html").render(
        sections=zip(sections, game_tables, comparisons, strict=True),
        published=published,
        describe_unpublished=describe_unpublished,
        groups=groups,
        studies=found_studies,
        curves=curves,
        smooth=smooth,
        tracks=[describe_track(track) for track in dict.fromkeys(group.track for group in groups) if track],
        unlike_paper=_methods_by_wrappers(groups),
        details=detail_tables,
        clips=clips,
        digests=files.digests(),
    )
    files.write(text)


def _add_comparisons(files: Files, sections: Sequence[Section], styles: drawing.Styles) -> list[list[_Comparison]]:
    """Each section's comparisons. The first one's files have plain names, and the others' end in _2, _3 and so on."""
    comparisons: list[list[_Comparison]] = []
    count = 0
    for section in sections:
        comparisons.append([])
        for benchmark in find_benchmarks(section):
            count += 1
            suffix = f"_{count}" if count > 1 else ""
            comparisons[-1].append(_add_comparison(files, benchmark, styles, suffix))
    if count == 0:
        files.add_tables("aggregates", pd.DataFrame(columns=across_games.AGGREGATE_COLUMNS), [])
        files.add_tables("improvement", pd.DataFrame(columns=across_games.IMPROVEMENT_COLUMNS), [])
    return comparisons


def _add_comparison(files: Files, benchmark: Benchmark, styles: drawing.Styles, suffix: str) -> _Comparison:
    data, aggregates = across_games.aggregates(benchmark)
    files.add_tables(f"aggregates{suffix}", data, [aggregates])
    data, improvements = across_games.improvements(benchmark)
    files.add_tables(f"improvement{suffix}", data, [improvements])
    pictures = {}
    if len(benchmark.games) > 1:
        wide = plots.plot_summaries(benchmark, styles)
        narrow = plots.plot_summaries(benchmark, styles, narrow=True)
        pictures["aggregates"] = files.add_figure(f"aggregates{suffix}", wide, narrow)
        pictures["profiles"] = files.add_figure(f"profiles{suffix}", plots.plot_profiles(benchmark, styles))
        if figure := plots.plot_sample_efficiency(benchmark, styles):
            pictures["sample_efficiency"] = files.add_figure(f"sample_efficiency{suffix}", figure)
    return _Comparison(benchmark, files.path(f"aggregates{suffix}").name, aggregates, improvements, pictures)


def _add_studies(files: Files, groups: Sequence[Group], styles: drawing.Styles) -> list[_Study]:
    found = []
    for number, (key, rows) in enumerate(studies.against_settings(groups).items(), start=1):
        name = "against" if number == 1 else f"against_{number}"
        data, table = study_tables.against_setting(key, rows)
        files.add_tables(name, data, [table])
        found.append(_Study(f"Against {key}", table, files.add_figure(name, study_plots.plot_against_setting(key, rows))))
    rows = studies.under_looks(groups)
    if not rows.empty:
        data, table = study_tables.under_looks(rows)
        files.add_tables("looks", data, [table])
        found.append(_Study("Under other looks", table, files.add_figure("looks", study_plots.plot_looks(rows, styles))))
    return found


def _add_curves(files: Files, groups: Sequence[Group], styles: drawing.Styles, smooth: int) -> dict[str, Picture]:
    """Add the four figures of learning curves. Return those that are not empty, by their descriptions."""
    pictures = {}
    for x in ("frames", "seconds"):
        for y in ("train", "validation"):
            figure = plots.plot_curves(groups, styles, x, y, smooth)
            narrow = None
            if len(figure.axes) > 2:
                narrow = plots.plot_curves(groups, styles, x, y, smooth, narrow=True)
            picture = files.add_figure(f"{y}_{x}", figure, narrow)
            if any(axes.lines for axes in figure.axes):
                pictures[f"Mean {y} return against {x}"] = picture
    return pictures


def _add_clips(files: Files, groups: Sequence[Group], count: int | None) -> list[dict[str, Any]]:
    # The baseline is shipped without its episodes.
    own_groups = [group for group in groups if not group.runs[0].is_baseline]
    if count is None:
        count = _DEFAULT_CLIPS if len(own_groups) <= _MAX_GROUPS_WITH_CLIPS else 0
    clips = []
    with tempfile.TemporaryDirectory() as folder:
        for number, group in enumerate(own_groups, start=1):
            for clip in _film(group, count, Path(folder, f"worst_{number}_")):
                content = clip["path"].read_bytes()
                files.add(clip["path"].name, content)
                clips.append({**clip, "source": data_uri(content, "gif"), "group": group})
    return clips


def _film(group: Group, count: int, stem: Path) -> list[dict[str, Any]]:
    """Replaying hands stored settings and actions to a game and its wrappers, which may refuse them with any error."""
    try:
        return write_clips(group, count, stem)
    except Exception as error:
        warnings.warn(f"There are no clips of {group.runs[0].folder}: {type(error).__name__}: {error}", stacklevel=2)
        return []


def _methods_by_wrappers(groups: Sequence[Group]) -> dict[str, list[str]]:
    """The wrappers of the methods that are drawn beside the paper's PPO, which had none."""
    found = defaultdict(list)
    for group in groups:
        if group.track and group.task.wrappers.batched:
            names = [hide_paths(part.short_name) for part in group.task.wrappers.batched]
            found[", ".join(names)].append(group)
    return {wrappers: methods_of(members) for wrappers, members in found.items()}
