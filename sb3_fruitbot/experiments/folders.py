"""Giving each run a folder of its own."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from stable_baselines3.common.utils import get_latest_run_id

from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.experiments.logs import PROGRESS_FILE
from sb3_fruitbot.experiments.presets import earlier_presets
from sb3_fruitbot.experiments.python_text import read_as_data
from sb3_fruitbot.experiments.spec import DICT_KEYS
from sb3_fruitbot.lookup import user_modules
from sb3_fruitbot.storage.files import write_bytes
from sb3_fruitbot.storage.models import newest_model
from sb3_fruitbot.storage.record import CODE_FOLDER, RUN_FILE, RunRecord

Plan = TypeVar("Plan")


def claim_numbered_folder(parent: Path, name: str, suffix: str = "") -> Path:
    """Make ``parent/name_N`` for the next N. Of several processes that try one number, only one succeeds."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(get_latest_run_id(str(parent), name) + 1):
        with suppress(FileExistsError):
            (folder := parent / f"{name}_{number}{suffix}").mkdir()
            break
    return folder


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            yield
    except Timeout:
        raise ValueError(f"Another process is training in {folder}") from None


def run_state(folder: Path, record: RunRecord, folder_flag: str) -> str:
    """
    ``finished``, ``started`` or ``new``. A run with other settings in the folder is an error.

    :param folder_flag: How the user can choose another folder
    """
    if not (folder / RUN_FILE).is_file():
        if newest_model(folder) or (folder / PROGRESS_FILE).exists():
            raise ValueError(f"{folder} holds another run. Choose another {folder_flag}")
        return "new"
    if differing := _differences(folder, record):
        raise ValueError(f"{folder} holds another run, which differs in {', '.join(differing)}. Choose another {folder_flag}")
    return "finished" if (folder / SCORES_FILE).is_file() else "started" if newest_model(folder) else "new"


def as_begun(choose: Callable[[], Plan], runs_of: Callable[[Plan], Mapping[Path, RunRecord | None]]) -> Plan:
    """
    What ``choose`` makes of today's presets or, if its folders' runs began with earlier ones, of those.

    :param runs_of: The runs of what was chosen, by their folders
    """

    def fits(plan: Plan) -> bool:
        return not any(
            run and (folder / RUN_FILE).is_file() and _differences(folder, run) for folder, run in runs_of(plan).items()
        )

    if not fits(plan := choose()):
        with earlier_presets(), suppress(ValueError):
            if fits(earlier := choose()):
                warnings.warn("This began with an earlier release's preset, and keeps those settings", stacklevel=2)
                return earlier
    return plan


def _differences(folder: Path, record: RunRecord) -> list[str]:
    ours, theirs = _settings(record), _settings(RunRecord.read(folder))
    return [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]


def _settings(record: RunRecord) -> dict[str, Any]:
    entry = record.to_dict()["hyperparams"]
    entry.update({key: read_as_data(entry[key]) or None for key in DICT_KEYS if key in entry})
    return {
        "env_name": record.game,
        "algo": record.algo,
        "seed": record.seed,
        **entry,
        "callback": entry.get("callback") or None,
    }


def keep_user_code(folder: Path) -> None:
    """Copy the user's modules that have been imported, so that the run's models load wherever its folder goes."""
    for name, path in user_modules().items():
        write_bytes(folder / CODE_FOLDER / name, path.read_bytes())
