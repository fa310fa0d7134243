"""Each method's final return on each game."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sb3_fruitbot.report.groups import Group, games_of, methods_of
from sb3_fruitbot.report.published import credit
from sb3_fruitbot.report.sections import Section
from sb3_fruitbot.report.tables.table import Cell, Table, mark_best
from sb3_fruitbot.report.wording import count_of, describe_frames


class _Column(NamedTuple):
    """``scores`` has a row for each of the section's games, with the columns ``mean``, ``std`` and ``normalized``."""

    method: str
    frames: list[int]
    n_seeds: list[int]
    scores: pd.DataFrame


def game_data(sections: Sequence[Section]) -> pd.DataFrame:
    """A row for each game of every section, with a column for each method and budget."""
    groups = [group for section in sections for group in section.groups]
    cells: dict[str, dict[str, str]] = {}
    for section in sections:
        titles = {group.game: group.title for group in section.groups}
        for column in _columns(section):
            # A method that was run in several sections still has one column.
            frames = [run.frames for group in groups if group.method == column.method for run in group.finished]
            found = cells.setdefault(f"{column.method} ({_budget(frames or column.frames)})", {})
            for game, score in column.scores.dropna(subset="mean").iterrows():
                found[titles[game]] = str(Cell.score(score["mean"], 2, score["std"]))
    return pd.DataFrame(cells, index=sorted({group.title for group in groups})).rename_axis("game").reset_index()


def game_table(section: Section) -> Table:
    columns = _columns(section)
    # Procgen's papers give one decimal. The returns of other games may all lie between 0 and 1.
    decimals = 1 if section.mode else 2
    names = {group.game: group.task.game for group in section.groups}
    body = []
    for game in games_of(section.groups):
        scores = [Cell.score(column.scores["mean"][game], decimals, column.scores["std"][game]) for column in columns]
        body.append([Cell(names[game]), *mark_best(scores)])

    caption = [
        f"Final return on {section.describe_scores(section.groups)}: the mean and standard deviation across seeds.",
        "Under each method are its game frames and its seeds on each game. The highest mean of each row is in bold.",
    ]
    footer = []
    means = [column.scores["normalized"].mean(skipna=False) for column in columns]
    if not np.isnan(means).all():
        footer.append([Cell("Norm. mean"), *mark_best([Cell.score(mean, 3) for mean in means])])
        games = count_of(len(body), "game")
        caption.append(f"The last row is the mean normalised return over {games}, for each method that lacks none.")
    caption.append(credit(section.published))
    return Table(" ".join(caption).strip(), [Cell("Game"), *map(_header, columns)], body, footer)


def _columns(section: Section) -> list[_Column]:
    games = games_of(section.groups)
    columns = []
    for method in methods_of(section.groups):
        groups = [group for group in section.groups if group.method == method and group.finished]
        rows = {group.game: _final_score(group) for group in groups}
        scores = pd.DataFrame(list(rows.values()), list(rows), ["mean", "std", "normalized"], dtype=float).reindex(games)
        frames = [run.frames for group in groups for run in group.finished]
        columns.append(_Column(method, frames, [len(group.finished) for group in groups], scores))
    return columns + [_Column(each.name, [each.frames], [each.n_seeds], each.scores) for each in section.published]


def _final_score(group: Group) -> tuple[float, float, float | None]:
    returns = pd.Series([run.all_scores[-1].mean_return for run in group.finished])
    return returns.mean(), returns.std(), group.task.normalize(returns.mean())


def _budget(frames: Sequence[int]) -> str:
    return f"{describe_frames(frames)} frames" if frames else "unfinished"


def _header(column: _Column) -> Cell:
    if not column.frames:
        return Cell(column.method, detail="unfinished")
    fewest, most = min(column.n_seeds), max(column.n_seeds)
    seeds = count_of(most, "seed")
    if fewest < most:
        seeds = f"{fewest}-{seeds}"
    return Cell(column.method, detail=f"{describe_frames(column.frames)}\n{seeds}")
