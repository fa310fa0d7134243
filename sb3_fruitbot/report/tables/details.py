"""The details behind the comparison: each method's intervals, each run, and the settings that differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sb3_fruitbot.common.intervals import confidence_interval
from sb3_fruitbot.envs.levels import FRESH, Levels
from sb3_fruitbot.report.groups import Group, methods_of
from sb3_fruitbot.report.naming import SETTING_COLUMN
from sb3_fruitbot.report.paths import hide_paths
from sb3_fruitbot.report.runs import StoredRun, StoredScore
from sb3_fruitbot.report.tables.table import Cell, Table

_SHORT_HEADERS = {"group": "Method", "finished": "Done", "game frames": "Frames", "last validation": "Last valid."}


def scores(groups: Sequence[Group]) -> tuple[pd.DataFrame, Table]:
    """Each method's mean on each game, with its interval across seeds: as data, and as a table to read."""
    data = _score_data(groups)
    caption = "Each method's mean final return on each game. Square brackets hold Student's 95% interval across seeds."
    return data, _readable(data, caption, n_keys=2)


def runs(groups: Sequence[Group]) -> tuple[pd.DataFrame, Table]:
    """Each run's own figures: as data, and as a table to read."""
    labels = _labels(groups)
    data = pd.DataFrame(
        [{"group": group.method, "game": group.game, **_run_row(run, labels)} for group in groups for run in group.runs]
    )
    caption = "Each run's final return. Square brackets hold the 95% interval across its episodes, one on each Procgen level."
    # The method, the game and the seed say which run a row is in fewer letters than its folder does, so that comes last.
    order = [*data.columns.drop("run"), "run"]
    return data, _readable(data[order], caption, n_keys=3)


def settings(groups: Sequence[Group]) -> tuple[pd.DataFrame, Table]:
    """The settings that differ: as data, and as a table to read. A method whose own runs differ has each value."""
    keys = list(dict.fromkeys(key for group in groups for run in group.runs for key in run.settings))
    values = {}
    for method in methods_of(groups):
        own = [run.settings for group in groups if group.method == method for run in group.runs]
        values[method] = [" or ".join(dict.fromkeys(each.get(key, "not set") for each in own)) for key in keys]
    table = pd.DataFrame(values, index=keys)
    data = table[table.nunique(axis=1) > 1].rename_axis(SETTING_COLUMN).reset_index()
    header = [Cell("Setting"), *map(Cell, values)]
    body = [list(map(Cell, row)) for row in data.itertuples(index=False)]
    return data, Table("The settings that differ between the methods.", header, body)


def _readable(data: pd.DataFrame, caption: str, n_keys: int) -> Table:
    """Each interval goes under its return, and the columns that are empty are left out."""
    header, columns = [], []
    for name in data.dropna(axis="columns", how="all").columns:
        if " 95% " in name:
            continue
        cells = [Cell.of(value) for value in data[name].tolist()]
        label = name.removesuffix(" return")
        if f"{label} 95% low" in data:
            for row, (low, high) in enumerate(zip(data[f"{label} 95% low"], data[f"{label} 95% high"], strict=True)):
                if pd.notna(low):
                    cells[row] = replace(cells[row], detail=f"[{low:.2f}, {high:.2f}]")
        header.append(Cell(_SHORT_HEADERS.get(name, name.capitalize())))
        columns.append(cells)
    return Table(caption, header, [list(row) for row in zip(*columns, strict=True)], n_keys=n_keys)


def _score_data(groups: Sequence[Group]) -> pd.DataFrame:
    """The mean final scores of each method on each game. The interval is across seeds, so it needs two that differ."""
    rows, labels = [], _labels(groups)
    for group in groups:
        row: dict[str, Any] = {
            "group": group.method,
            "game": group.game,
            "runs": len(group.runs),
            "finished": len(group.finished),
        }
        for label in labels:
            found = [run.score(label) for run in group.runs]
            means = [score.mean_return for score in found if score]
            row[f"{label} return"] = np.mean(means) if means else None
            row[f"{label} 95% low"], row[f"{label} 95% high"] = confidence_interval(means) or (None, None)
        rows.append(row)
    return pd.DataFrame(rows)


def _labels(groups: Sequence[Group]) -> list[str]:
    """The labels of the final scores that these groups have or will have, in the order of the tables' columns."""
    records = [group.runs[0].record for group in groups]
    found = {label for record in records for label in record.task.final_tests(record.split)}
    found |= {score.label for group in groups for run in group.runs for score in run.all_scores}
    if "training" in found:
        found.add("unseen")
    usual = [label for label in ("unseen", FRESH, "training", "test") if label in found]
    return [*usual, *sorted(found.difference(usual))]


def _run_row(run: StoredRun, labels: Sequence[str]) -> dict[str, Any]:
    seconds = run.last("seconds")
    row: dict[str, Any] = {
        "run": run.name,
        "seed": str(run.record.seed),
        "state": "finished" if run.scores else "unfinished",
        "game frames": run.frames,
        "minutes": seconds and seconds / 60,
        "last validation": run.last("validation"),
    }
    for label in sorted(labels, key=lambda label: label != "training"):
        score = run.score(label)
        row[f"{label} return"] = score and score.mean_return
        if label != "training":
            row[f"{label} 95% low"], row[f"{label} 95% high"] = _interval(score)
            played = "test episodes" if label == "test" else f"{label} levels"
            row[played] = score and _describe_played(score)
    return row


def _interval(score: StoredScore | None) -> tuple[float | None, float | None]:
    """A stored interval of no width comes from equal returns, and is left out."""
    if score is None or score.ci95 is None or score.ci95[0] == score.ci95[1]:
        return None, None
    return score.ci95


def _describe_played(score: StoredScore) -> str:
    if score.stages is None:
        return Levels(None, None, score.start_level, score.start_level + score.num_levels).describe()
    if not score.stages:
        return str(score.n_episodes)
    return f"{score.n_episodes} episodes of {', '.join(map(hide_paths, score.stages))}"
