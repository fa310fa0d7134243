"""Reading run folders, finished or not, and grouping the seeds of one setting."""

import csv
import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ValidationError

from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.experiments.logs import PROGRESS_FILE, read_progress
from sb3_fruitbot.experiments.sweeps.grid import MAX_RUNS
from sb3_fruitbot.storage.files import read_json
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord
from sb3_fruitbot.validation import describe_invalid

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
    :param scores: The final evaluation, once the run has finished
    """

    name: str
    folder: Path
    record: RunRecord
    curves: pd.DataFrame
    scores: StoredEvaluation | None

    @classmethod
    def read(cls, name: str, folder: Path) -> "StoredRun":
        record = RunRecord.read(folder)
        try:
            record.exposure  # noqa: B018
        except (ValueError, TypeError) as error:
            raise ValueError(f"{folder / RUN_FILE} is damaged: {error}") from error
        return cls(name, folder, record, _read_curves(folder), _read_scores(folder / SCORES_FILE))

    @cached_property
    def settings(self) -> dict[str, str]:
        record = self.record
        further = {"steps before this budget": record.steps_before_budget} if record.steps_before_budget else {}
        return dict(_flatten("", {"game": record.game, "algo": record.algo, **record.hyperparams, **further}))

    @property
    def frames(self) -> int:
        return self.scores.train_frames if self.scores else int(self.last("frames") or self.record.frames)

    def score(self, label: str) -> StoredScore | None:
        return next(
            (score for score in (self.scores, self.scores and self.scores.training) if score and score.label == label), None
        )

    def last(self, column: str) -> float | None:
        values = self.curves[column].dropna()
        return float(values.iloc[-1]) if len(values) else None


def _read_curves(folder: Path) -> pd.DataFrame:
    try:
        logged = pd.DataFrame(read_progress(folder))
        if len(logged) > 0 and "time/game_frames" not in logged:
            raise ValueError("it has no column time/game_frames")
        return logged.reindex(columns=list(_COLUMNS)).rename(columns=_COLUMNS).apply(pd.to_numeric).dropna(subset="frames")
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{folder / PROGRESS_FILE} is damaged: {error}") from error


def _read_scores(path: Path) -> StoredEvaluation | None:
    try:
        return StoredEvaluation.model_validate(read_json(path)) if path.is_file() else None
    except ValidationError as error:
        raise ValueError(f"{path} is damaged: {describe_invalid(error)}") from error


@dataclass
class Group:
    """Runs whose settings are equal but for the seed."""

    letter: str
    runs: list[StoredRun]


def read_groups(paths: Iterable[Path]) -> list[Group]:
    """Each path is a run folder, or a folder with runs below it. A damaged run is left out, with a warning."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise ValueError(f"No such folder: {path}")
        found = [path] if (path / RUN_FILE).is_file() else sorted(file.parent for file in path.rglob(RUN_FILE))
        if not found:
            raise ValueError(f"The folder {path} holds no run")
        folders.update({folder.resolve(): folder for folder in found})
    if len(folders) > MAX_RUNS:
        raise ValueError(f"A report takes {MAX_RUNS:,} runs at most, not {len(folders)}")

    names, runs = Counter(folder.name for folder in folders), []
    for folder, typed in folders.items():
        try:
            runs.append(StoredRun.read(folder.name if names[folder.name] == 1 else str(typed), typed))
        except (ValueError, OSError) as error:
            warnings.warn(f"{error}. That run is left out", stacklevel=2)
    if not runs:
        raise ValueError("None of the runs could be read")
    by_settings: dict[str, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        by_settings[json.dumps(run.settings, sort_keys=True)][run.record.run_id].append(run)
    return [Group(_letter(index), list(map(_furthest, by_id.values()))) for index, by_id in enumerate(by_settings.values())]


def _furthest(folders: list[StoredRun]) -> StoredRun:
    """However often a run was resumed or copied, it is one seed."""
    return max(folders, key=lambda run: (run.scores is not None, run.frames))


def _letter(index: int) -> str:
    return chr(ord("A") + index % 26) + (str(index // 26 + 1) if index >= 26 else "")


def _flatten(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flatten(f"{key}.{name}" if key else name, item)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _flatten(key, item if isinstance(item, dict) else {item: "yes"})
    else:
        yield key, str(value)
