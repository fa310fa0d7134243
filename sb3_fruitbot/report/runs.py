"""Reading run folders, finished or not, and grouping the seeds of one setting."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.runs.info import RUN_FILE, RunInfo
from sb3_fruitbot.runs.logs import read_progress

MAX_RUNS = 200
_COLUMNS = {
    "time/game_frames": "frames",
    "time/run_seconds": "seconds",
    "rollout/ep_rew_mean": "train",
    "eval/mean_reward": "validation",
}


@dataclass
class Run:
    """
    :param curves: One row per log entry, with the columns ``frames``, ``seconds``, ``train`` and ``validation``
    :param scores: The final evaluation, once the run has finished
    """

    name: str
    folder: Path
    info: RunInfo
    curves: pd.DataFrame
    scores: dict[str, Any] | None

    @classmethod
    def read(cls, name: str, folder: Path) -> "Run":
        info, scores_file = RunInfo.read(folder), folder / SCORES_FILE
        try:
            logged = pd.DataFrame(read_progress(folder))
            if len(logged) > 0 and "time/game_frames" not in logged:
                raise ValueError("progress.csv has no column time/game_frames")
            curves = logged.reindex(columns=list(_COLUMNS)).rename(columns=_COLUMNS).apply(pd.to_numeric)
            scores = json.loads(scores_file.read_bytes()) if scores_file.is_file() else None
        except ValueError as error:
            raise ValueError(f"The logs in {folder} are damaged: {error}") from error
        return cls(name, folder, info, curves.dropna(subset="frames"), scores)

    @property
    def settings(self) -> dict[str, str]:
        return dict(_flatten("", {"game": self.info.game, "algo": self.info.algo, **self.info.hyperparams}))

    def last(self, column: str) -> float | None:
        values = self.curves[column].dropna()
        return float(values.iloc[-1]) if len(values) else None


@dataclass
class Group:
    """Runs whose settings are equal but for the seed."""

    letter: str
    runs: list[Run]


def read_groups(paths: Iterable[Path]) -> list[Group]:
    """Each path is a run folder, or a folder with runs below it."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise ValueError(f"No such folder: {path}")
        found = [path] if (path / RUN_FILE).is_file() else sorted(file.parent for file in path.rglob(RUN_FILE))
        if not found:
            raise ValueError(f"The folder {path} holds no run")
        folders.update({folder.resolve(): folder for folder in found})
    if len(folders) > MAX_RUNS:
        raise ValueError(f"A report takes {MAX_RUNS} runs at most, not {len(folders)}")

    names = [folder.name for folder in folders]
    runs = [
        Run.read(folder.name if names.count(folder.name) == 1 else str(typed), folder) for folder, typed in folders.items()
    ]
    by_settings: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if not any(_continues(other, run) for other in runs):
            by_settings[json.dumps(run.settings, sort_keys=True)].append(run)
    return [Group(_letter(index), members) for index, members in enumerate(by_settings.values())]


def _continues(later: Run, earlier: Run) -> bool:
    """A resumed run's logs include those of the unfinished folder that it came from, which is not another seed."""
    same_run = later.info.run_id == earlier.info.run_id and later.settings == earlier.settings
    return same_run and earlier.scores is None and later.info.frames > earlier.info.frames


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
