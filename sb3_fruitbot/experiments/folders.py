"""Giving each run a folder of its own."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from stable_baselines3.common.utils import get_latest_run_id

from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.experiments.logs import PROGRESS_FILE
from sb3_fruitbot.experiments.python_text import read_as_data
from sb3_fruitbot.experiments.spec import DICT_KEYS
from sb3_fruitbot.lookup import user_modules
from sb3_fruitbot.storage.files import write_bytes
from sb3_fruitbot.storage.models import newest_model
from sb3_fruitbot.storage.record import CODE_FOLDER, RUN_FILE, RunRecord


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
    ours, theirs = _settings(record), _settings(RunRecord.read(folder))
    if differing := [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]:
        raise ValueError(f"{folder} holds another run, which differs in {', '.join(differing)}. Choose another {folder_flag}")
    return "finished" if (folder / SCORES_FILE).is_file() else "started" if newest_model(folder) else "new"


def _settings(record: RunRecord) -> dict[str, Any]:
    entry = record.to_dict()["hyperparams"]
    entry.update({key: read_as_data(entry[key]) or None for key in DICT_KEYS if key in entry})
    return {"env_name": record.game, "algo": record.algo, "seed": record.seed, **entry}


def keep_user_code(folder: Path) -> None:
    """Copy the user's modules that have been imported, so that the run's models load wherever its folder goes."""
    for name, path in user_modules().items():
        write_bytes(folder / CODE_FOLDER / name, path.read_bytes())
