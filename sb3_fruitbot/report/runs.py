"""Reading run folders, finished or not, as plain data."""

import csv
import os.path
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from sb3_fruitbot.common.checks import describe_invalid
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.runs.logs import PROGRESS_FILE, read_progress
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord
from sb3_fruitbot.sweeps import MAX_RUNS

#: The setting of a run that was given a further budget.
EARLIER_STEPS = "steps before this budget"
_COLUMNS = {
    "time/game_frames": "frames",
    "time/run_seconds": "seconds",
    "rollout/ep_rew_mean": "train",
    "eval/mean_reward": "validation",
}


class StoredScore(BaseModel):
    """What a report needs of a score in ``scores.json``."""

    label: str
    start_level: int
    num_levels: int
    n_episodes: int
    mean_return: float
    ci95: tuple[float, float] | None
    stages: list[str] | None = None


class StoredEvaluation(StoredScore):
    train_frames: int
    training: StoredScore | None


@dataclass
class StoredRun:
    """
    :param curves: One row per log entry, with the columns ``frames``, ``seconds``, ``train`` and ``validation``
    :param method: The name that the user gave it, if any
    :param scores: The final evaluation, once the run has finished
    :param is_baseline: Whether it is one of the package's own results, which have no folder on this machine
    """

    name: str
    folder: Path
    record: RunRecord
    curves: pd.DataFrame
    scores: StoredEvaluation | None
    method: str | None
    is_baseline: bool = False

    @classmethod
    def read(cls, name: str, folder: Path, method: str | None) -> "StoredRun":
        record = RunRecord.read(folder)
        try:
            record.trained_levels  # noqa: B018
        except (ValueError, TypeError) as error:
            raise ValueError(f"{folder / RUN_FILE} is damaged: {error}") from error
        return cls(name, folder, record, _read_curves(folder), _read_scores(folder / SCORES_FILE), method or record.method)

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that was chosen for the run apart from its game and seed, by dotted keys."""
        record = self.record
        settings = {"algo": record.algo, **record.to_dict()["hyperparams"]}
        if record.steps_before_budget:
            settings[EARLIER_STEPS] = record.steps_before_budget
        if assumed := [levels.describe() for levels in record.earlier_levels if levels.game is None]:
            settings["earlier levels"] = ", ".join(assumed)
        return dict(_flatten("", settings))

    @cached_property
    def is_unlimited(self) -> bool:
        """Whether it trained on so many of a Procgen game's levels that none were held out."""
        return self.record.split.is_fresh

    @property
    def frames(self) -> int:
        return self.scores.train_frames if self.scores else int(self.last("frames") or self.record.frames)

    @property
    def all_scores(self) -> list[StoredScore]:
        stored = [self.scores.training, self.scores] if self.scores else []
        return list({score.label: score for score in stored if score}.values())

    def score(self, label: str) -> StoredScore | None:
        return next((score for score in self.all_scores if score.label == label), None)

    def normalized(self, label: str) -> float | None:
        return self.record.task.normalize(score.mean_return) if (score := self.score(label)) else None

    def curve(self, y: str, x: str = "frames", from_frame: float = 0) -> np.ndarray:
        """Two rows: ``x`` and ``y``, wherever both were logged."""
        columns = dict(zip(_COLUMNS.values(), self.curves.to_numpy().T, strict=True))
        points = np.array([columns[x], columns[y]])
        return points[:, ~np.isnan(points).any(axis=0) & (columns["frames"] >= from_frame)]

    def last(self, column: str) -> float | None:
        values = self.curve(column)[1]
        return float(values[-1]) if len(values) else None


def _read_curves(folder: Path) -> pd.DataFrame:
    try:
        rows = read_progress(folder)
        if rows and "time/game_frames" not in rows[0]:
            raise ValueError("it has no column time/game_frames")
        numbers = [[float(row.get(key) or "nan") for key in _COLUMNS] for row in rows if row["time/game_frames"]]
        return pd.DataFrame(numbers, columns=list(_COLUMNS.values()), dtype=float)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{folder / PROGRESS_FILE} is damaged: {error}") from error


def _read_scores(path: Path) -> StoredEvaluation | None:
    if not path.is_file():
        return None
    try:
        return StoredEvaluation.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {describe_invalid(error)}") from error


def find_runs(paths: Iterable[str | Path]) -> list[StoredRun]:
    """
    A damaged run is left out, with a warning.

    :param paths: Run folders, or folders with runs below them. ``NAME=PATH`` gives their method a name.
    """
    folders: dict[Path, tuple[Path, str | None]] = {}
    for given in paths:
        method, path = _split_name(str(given))
        found = [path] if (path / RUN_FILE).is_file() else sorted(file.parent for file in path.rglob(RUN_FILE))
        if not found:
            raise ValueError(f"The folder {path} holds no run")
        folders.update({folder.resolve(): (folder, method) for folder in found})
    if len(folders) > MAX_RUNS:
        raise ValueError(f"A report takes {MAX_RUNS:,} runs at most, not {len(folders):,}")

    names, runs = Counter(folder.name for folder in folders), []
    for folder, (typed, method) in folders.items():
        try:
            runs.append(StoredRun.read(folder.name if names[folder.name] == 1 else str(typed), typed, method))
        except (ValueError, OSError) as error:
            warnings.warn(f"{error}. That run is left out", stacklevel=2)
    if not runs:
        raise ValueError("None of the runs could be read")
    return runs


def _split_name(given: str) -> tuple[str | None, Path]:
    """A name and a path may both hold ``=``, so the path is the longest ending of ``given`` that is a folder."""
    pieces = given.split("=")
    for count in range(len(pieces)):
        name, ending = "=".join(pieces[:count]), "=".join(pieces[count:])
        # pathlib would raise on a name such as ~new, or on a very long one.
        path = os.path.expanduser(ending)  # noqa: PTH111
        if os.path.isdir(path):  # noqa: PTH112
            return name or None, Path(path)
    raise ValueError(f"No such folder: {given}")


def _flatten(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flatten(f"{key}.{name}" if key else name, item)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _flatten(key, item if isinstance(item, dict) else {item: "yes"})
    else:
        yield key, str(value)
