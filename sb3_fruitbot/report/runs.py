"""Reading run folders, finished or not, as plain data."""

import csv
import json
import os.path
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from sb3_fruitbot.common.checks import check_integer, describe_invalid
from sb3_fruitbot.common.lookup import map_settings
from sb3_fruitbot.envs.levels import N_LEVELS
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.report.code_versions import read_code_versions
from sb3_fruitbot.report.paths import hide_paths, name_folders
from sb3_fruitbot.report.wording import count_of
from sb3_fruitbot.runs.game_logs import training_key, validation_key
from sb3_fruitbot.runs.logs import PROGRESS_FILE, read_progress
from sb3_fruitbot.storage.migrations.records import method_from_folder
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
#: No count or return of a real run is this large. Far larger ones overflow in the statistics and the figures.
_LARGEST = 10**18
_Count = Annotated[int, Field(ge=0, le=_LARGEST)]
_Level = Annotated[int, Field(ge=0, le=N_LEVELS)]
_Return = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST, allow_inf_nan=False)]
_Form = TypeVar("_Form", bound=BaseModel)


class StoredScore(BaseModel):
    """What a report needs of a score in ``scores.json``."""

    label: Literal["training", "validation", "unseen", "fresh", "test", "requested"]
    start_level: _Level
    num_levels: _Level
    n_episodes: _Count
    mean_return: _Return
    ci95: tuple[_Return, _Return] | None
    stages: list[str] | None = None


class StoredEvaluation(StoredScore):
    train_frames: _Count
    training: StoredScore | None
    looks: dict[str, StoredScore] = {}


class _EvaluationByGame(BaseModel):
    games: dict[str, StoredEvaluation]


@dataclass
class StoredRun:
    """
    :param curves: One row per log entry, with the columns ``frames``, ``seconds``, ``train`` and ``validation``
    :param method: The name that the user gave it, if any
    :param code_versions: The version of each of the user's modules that trained it
    :param scores: The final evaluation, once the run has finished
    :param is_baseline: Whether it is one of the package's own results, which have no folder on this machine
    :param all_games: If it is one game's part of a run on several, the name of those
    """

    name: str
    folder: Path
    record: RunRecord
    curves: pd.DataFrame
    scores: StoredEvaluation | None
    method: str | None
    is_baseline: bool = False
    code_versions: dict[str, str] = field(default_factory=dict)
    all_games: str | None = None

    @classmethod
    def read(cls, name: str, folder: Path, method: str | None) -> list["StoredRun"]:
        """
        The run or, if it is on several games, its part on each.
        Raises a ``ValueError`` or an ``OSError`` that names the file, if one is damaged.
        """
        record = _read_record(folder)
        method = method or record.method or method_from_folder(folder)
        if method:
            method = hide_paths(method)
        run = cls(name, folder, record, _read_curves(folder), None, method, code_versions=read_code_versions(folder))
        task = record.task
        if not isinstance(task, ManyGamesTask):
            return [replace(run, scores=_read_scores(folder / SCORES_FILE, StoredEvaluation))]

        scores = _read_scores(folder / SCORES_FILE, _EvaluationByGame)
        of_one_agent = f"{method or hide_paths(record.algo)}, one agent for {count_of(len(task.games), 'game')}"
        return [
            replace(
                run,
                record=of_game,
                curves=_read_curves(folder, game),
                scores=scores.games.get(game) if scores else None,
                method=f"{of_one_agent}, on held-out games" if game in task.held_out_games else of_one_agent,
                all_games="+".join(sorted(task.games)),
            )
            for game, of_game in _records_by_game(record).items()
        ]

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that was chosen for the run apart from its game and seed, by dotted keys, and the versions of its code."""
        record = self.record
        settings = {"algo": record.algo, **record.to_dict()["hyperparams"]}
        if self.all_games:
            settings["games"] = self.all_games
        if record.steps_before_budget:
            settings[EARLIER_STEPS] = record.steps_before_budget
        if assumed := [levels.describe() for levels in record.earlier_levels if levels.game is None]:
            settings["earlier levels"] = ", ".join(assumed)
        return dict(_flatten("", map_settings(_without_paths, settings))) | self.code_versions

    @cached_property
    def is_unlimited(self) -> bool:
        """Whether it trained on so many of a Procgen game's levels that none were held out."""
        return self.record.split.is_fresh

    @property
    def frames(self) -> int:
        if self.scores:
            return self.scores.train_frames
        return int(self.last("frames") or self.record.frames)

    @property
    def all_scores(self) -> list[StoredScore]:
        """The final scores, with the headline last."""
        if self.scores is None:
            return []
        if self.scores.training is None or self.scores.training.label == self.scores.label:
            return [self.scores]
        return [self.scores.training, self.scores]

    def score(self, label: str) -> StoredScore | None:
        return next((score for score in self.all_scores if score.label == label), None)

    def normalized(self, label: str) -> float | None:
        score = self.score(label)
        if score is None:
            return None
        return self.record.task.normalize(score.mean_return)

    def curve(self, y: str, x: str = "frames", from_frame: float = 0) -> np.ndarray:
        """Two rows: ``x`` and ``y``, wherever both were logged."""
        columns = dict(zip(_COLUMNS.values(), self.curves.to_numpy().T, strict=True))
        points = np.array([columns[x], columns[y]])
        return points[:, ~np.isnan(points).any(axis=0) & (columns["frames"] >= from_frame)]

    def last(self, column: str) -> float | None:
        values = self.curve(column)[1]
        return float(values[-1]) if len(values) else None


def _read_record(folder: Path) -> RunRecord:
    path = folder / RUN_FILE
    try:
        record = RunRecord.read(folder)
        _check_record(record)
    # The settings are free-form, so a value of the wrong type may fail in any way.
    except Exception as error:
        if str(error).startswith(str(path)):
            raise
        raise ValueError(f"{path} is damaged: {error}") from error
    return record


def _check_record(record: RunRecord) -> None:
    """Try all that a report takes from a record, so that a damaged one fails here, where its file is known."""
    # JSON can spell half a character, which no file can hold.
    json.dumps(record.to_dict(), ensure_ascii=False).encode()
    check_integer("frames", record.frames, 0, _LARGEST)
    check_integer("n_envs", record.hyperparams.get("n_envs", 1), 1, _LARGEST)
    for levels in record.trained_levels:
        check_integer("A first level", levels.start, 0, N_LEVELS)
        check_integer("The end of a range of levels", levels.stop, 0, N_LEVELS)
    for each in _records_by_game(record).values() or [record]:
        each.task.final_tests(each.split)
    if hide_paths(record.game) != record.game:
        raise ValueError("its game is a path")


def _records_by_game(record: RunRecord) -> dict[str, RunRecord]:
    """For a run on several games, the record that a run on each alone would have. Empty for any other."""
    task = record.task
    if not isinstance(task, ManyGamesTask):
        return {}
    return {
        game: record.changed(
            game=game,
            hyperparams=record.hyperparams | {"env_kwargs": task.on(game).env_kwargs},
            earlier_levels=record.trained_levels,
        )
        for game in [*task.games, *task.held_out_games]
    }


def _read_curves(folder: Path, game: str | None = None) -> pd.DataFrame:
    """:param game: One of the run's several"""
    keys = list(_COLUMNS)
    if game:
        keys[2:] = training_key(game), validation_key(game)
    try:
        rows = read_progress(folder)
        if rows and "time/game_frames" not in rows[0]:
            raise ValueError("it has no column time/game_frames")
        numbers = [[float(row.get(key) or "nan") for key in keys] for row in rows if row["time/game_frames"]]
        curves = pd.DataFrame(numbers, columns=list(_COLUMNS.values()), dtype=float)
        if (curves.abs() > _LARGEST).any(axis=None):
            raise ValueError("it has a number that is too large")
        if curves["frames"].isna().any() or (curves[["frames", "seconds"]] < 0).any(axis=None):
            raise ValueError("its frames and seconds must be numbers of at least 0")
        return curves
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{folder / PROGRESS_FILE} is damaged: {error}") from error


def _read_scores(path: Path, form: type[_Form]) -> _Form | None:
    if not path.is_file():
        return None
    try:
        return form.model_validate_json(path.read_bytes())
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
        found = [path]
        if not (path / RUN_FILE).is_file():
            found = sorted(file.parent for file in path.rglob(RUN_FILE))
        if not found:
            raise ValueError(f"The folder {path} holds no run")
        folders.update({folder.resolve(): (folder, method) for folder in found})
    if len(folders) > MAX_RUNS:
        raise ValueError(f"A report takes {MAX_RUNS:,} runs at most, not {len(folders):,}")

    names = name_folders(folders)
    runs = []
    for folder, (typed, method) in folders.items():
        try:
            runs += StoredRun.read(names[folder], typed, method)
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


def _without_paths(value: object) -> object:
    return hide_paths(value) if isinstance(value, str) else value


def _flatten(key: str, value: object) -> Iterator[tuple[str, str]]:
    """Each innermost setting as text, with its dotted key. A part without arguments has the value ``yes``."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flatten(f"{key}.{name}" if key else name, item)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            if not isinstance(item, dict):
                item = {str(item): "yes"}
            yield from _flatten(key, item)
    else:
        yield key, str(value)
