"""Runs as tidy tables, for plots and statistics of your own."""

from pathlib import Path

import pandas as pd

from sb3_fruitbot.report.groups import Group, group_runs
from sb3_fruitbot.report.runs import StoredRun, find_runs


def read_runs(*paths: str | Path) -> pd.DataFrame:
    """
    One row for each final score: ``method``, ``game``, ``seed``, ``folder``, ``frames``, ``levels`` (its label, such as
    ``unseen``), ``episodes``, ``return`` and ``normalized_score``. Only plain data is read.

    :param paths: As ``sb3-fruitbot report`` takes them
    """
    rows = []
    for group in group_runs(find_runs(paths)):
        for run in group.runs:
            rows += [
                {
                    **_identity(group, run),
                    "frames": run.frames,
                    "levels": score.label,
                    "episodes": score.n_episodes,
                    "return": score.mean_return,
                    "normalized_score": run.normalized(score.label),
                }
                for score in run.all_scores
            ]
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
