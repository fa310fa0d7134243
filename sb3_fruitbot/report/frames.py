"""Runs as tidy tables, for plots and statistics of your own."""

from pathlib import Path

import pandas as pd

from sb3_fruitbot.report.groups import Group, group_runs
from sb3_fruitbot.report.runs import StoredRun, find_runs
from sb3_fruitbot.report.studies import AS_TRAINED, as_number


def read_runs(*paths: str | Path) -> pd.DataFrame:
    """
    One row for each final score: ``method``, ``game``, ``seed``, ``folder``, ``frames``, ``precision``, ``levels``
    (its label, such as ``unseen``), ``episodes``, ``return`` and ``normalized_score``. Then comes a column for each setting
    that differs between the runs, under its dotted key. If any run was scored under looks, ``look`` says under which.
    Only plain data is read.

    :param paths: As ``sb3-fruitbot report`` takes them
    """
    groups = group_runs(find_runs(paths))
    runs = [run for group in groups for run in group.runs]
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    differing = [key for key in keys if len({run.settings.get(key) for run in runs}) > 1]
    has_looks = any(run.scores and run.scores.looks for run in runs)
    rows = []
    for group in groups:
        for run in group.finished:
            assert run.scores is not None
            settings = {key: _as_value(run.settings.get(key)) for key in differing}
            for look, score in [*((AS_TRAINED, score) for score in run.all_scores), *run.scores.looks.items()]:
                row = {
                    **_identity(group, run),
                    "frames": run.frames,
                    "precision": " and ".join(run.record.precisions) or None,
                    "levels": score.label,
                    **({"look": look} if has_looks else {}),
                    "episodes": score.n_episodes,
                    "return": score.mean_return,
                    "normalized_score": run.record.task.normalize(score.mean_return),
                }
                rows.append(row | {key: value for key, value in settings.items() if key not in row})
    return pd.DataFrame(rows)


def read_curves(*paths: str | Path) -> pd.DataFrame:
    """
    One row for each logged return: ``method``, ``game``, ``seed``, ``folder``, ``frames``, ``seconds``, ``levels``
    (``training`` or ``validation``) and ``return``.

    :param paths: As ``sb3-fruitbot report`` takes them
    """
    wide = pd.concat(
        [run.curves.assign(**_identity(group, run)) for group in group_runs(find_runs(paths)) for run in group.runs]
    )
    keys = ["method", "game", "seed", "folder", "frames", "seconds"]
    long = wide.rename(columns={"train": "training"}).melt(keys, ["training", "validation"], "levels", "return")
    return long.dropna(subset="return").reset_index(drop=True)


def _identity(group: Group, run: StoredRun) -> dict[str, str | int | None]:
    return {"method": group.method, "game": group.game, "seed": run.record.seed, "folder": str(run.folder)}


def _as_value(text: str | None) -> object:
    number = as_number(text)
    return text if number is None else number
