"""Final scores against a setting that the runs vary, and under each look."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.naming import OUTSIDE_THE_RECIPE

AS_TRAINED = "as trained"
#: A report of unrelated runs could otherwise have a figure for every number in their settings.
_MAX_SETTINGS = 8
_LINE_COLUMNS = ["game", "method", "value", "levels", "return"]


def as_number(text: str | None) -> int | float | None:
    """The number that a setting stands for. A schedule stands for none."""
    for kind in (int, float):
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := kind(text)):  # type: ignore[arg-type]
                return number
    return None


def against_settings(groups: Sequence[Group]) -> dict[str, pd.DataFrame]:
    """
    For each numeric setting in which alone some methods differ, a row for each final score of theirs.
    Its ``method`` is what those methods have in common, and ``value`` is the setting's.
    """
    finished = [group for group in groups if group.finished]
    keys = dict.fromkeys(key for group in finished for key in group.runs[0].settings if key not in OUTSIDE_THE_RECIPE)
    found = {key: rows for key in keys if (rows := _rows_against(finished, key))}
    return {key: pd.DataFrame(rows, columns=_LINE_COLUMNS) for key, rows in list(found.items())[:_MAX_SETTINGS]}


def _rows_against(groups: Sequence[Group], key: str) -> list[tuple[object, ...]]:
    lines = defaultdict(list)
    for group in groups:
        settings = group.runs[0].settings
        if as_number(settings.get(key)) is not None:
            others = frozenset(item for item in settings.items() if item[0] not in (key, *OUTSIDE_THE_RECIPE))
            lines[group.title, others].append(group)
    rows: list[tuple[object, ...]] = []
    taken = set()
    for (title, _), line in lines.items():
        if len({group.runs[0].settings[key] for group in line}) < 2:
            continue
        name = _common_name([group.method for group in line])
        if (title, name) in taken:
            name = line[0].method
        taken.add((title, name))
        for run in (run for group in line for run in group.finished):
            rows += [(title, name, as_number(run.settings[key]), score.label, score.mean_return) for score in run.all_scores]
    return rows


def _common_name(methods: Sequence[str]) -> str:
    """
    >>> _common_name(["general, num_levels=50", "general, num_levels=100"]), _common_name(["a (gamma=0.9)", "a (gamma=1)"])
    ('general', 'a')
    """
    phrases = [re.split(r", | \(|\)", method) for method in methods]
    shared = [phrase for phrase in phrases[0] if phrase and all(phrase in others for others in phrases)]
    return ", ".join(shared) or "the runs"


def under_looks(groups: Sequence[Group]) -> pd.DataFrame:
    """A row for each look of each run that was scored under some, with ``game``, ``method``, ``look`` and ``return``."""
    rows = []
    for group in groups:
        for run in group.runs:
            if run.scores and run.scores.looks:
                scores = {AS_TRAINED: run.scores, **run.scores.looks}
                rows += [(group.title, group.method, look, score.mean_return) for look, score in scores.items()]
    return pd.DataFrame(rows, columns=["game", "method", "look", "return"])
