"""Keeping other processes, and other runs, out of a run's folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.runs.checkpoints import RUN_FOLDER_NAMES, final_model_name
from sb3_fruitbot.runs.logs import OUTPUT_FILE, PROGRESS_FILE
from sb3_fruitbot.settings.python_text import DICT_KEYS, read_as_data
from sb3_fruitbot.storage.finding import newest_model
from sb3_fruitbot.storage.record import PRESETS_FILE, RUN_FILE, RunRecord

_LOCK_FILE = ".lock"
#: The key of ``evaluation`` that places the test levels.
TEST_START = "test_start_level"
#: The study's runs have their entry in this.
HYPERPARAMS_FILE = "hyperparams.yml"


@contextmanager
def exclusive_use(folder: Path, seconds_to_wait: float = 0) -> Iterator[None]:
    """Make ``folder``, and keep other processes out. If nothing is written into a new folder, it is removed again."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(timeout=seconds_to_wait)
    except Timeout:
        raise ValueError(f"Another process is training in {folder}") from None
    try:
        yield
    finally:
        lock.release()
        if new_folders and {path.name for path in folder.iterdir()} <= {_LOCK_FILE}:
            with suppress(OSError):
                (folder / _LOCK_FILE).unlink(missing_ok=True)
                for path in new_folders:
                    path.rmdir()


def is_in_use(folder: Path) -> bool:
    """Whether some process is within :func:`exclusive_use` of ``folder``."""
    try:
        with FileLock(folder / _LOCK_FILE, timeout=0):
            return False
    except Timeout:
        return True


def run_state(folder: Path, record: RunRecord, folder_flag: str) -> str:
    """
    ``finished``, ``started`` or ``new``. A run with other settings in the folder is an error.

    :param folder_flag: How the user can choose another folder
    """
    if not (folder / RUN_FILE).is_file():
        if newest_model(folder) or (folder / PROGRESS_FILE).exists():
            raise ValueError(f"{folder} holds another run. Choose another {folder_flag}")
        return "new"
    if differing := differing_settings(record, RunRecord.read(folder)):
        raise ValueError(f"{folder} holds another run, which differs in {', '.join(differing)}. Choose another {folder_flag}")
    if (folder / SCORES_FILE).is_file():
        return "finished"
    return "started" if newest_model(folder) else "new"


def check_has_room(folder: Path, run_name: str, folder_flag: str) -> None:
    """Refuse a folder in which a new run would replace or join a file that is not from an earlier attempt at it."""
    if (folder / RUN_FILE).is_file():
        return
    model = final_model_name(run_name)
    # These two are written before the record. The first is only added to, and the second says if it is ours.
    names = [name for name in RUN_FOLDER_NAMES if name not in (OUTPUT_FILE, PRESETS_FILE)]
    names += [f"{model}.zip", f"{model}/config.yml", HYPERPARAMS_FILE]
    for path in [*(folder / name for name in names), *folder.glob("rl_model_*")]:
        if path.exists():
            raise ValueError(f"{path} is in the way of the run's own files. Choose another {folder_flag}")


def differing_settings(first: RunRecord, second: RunRecord) -> list[str]:
    ours, theirs = (
        {"env_name": record.game, "algo": record.algo, "seed": record.seed, **comparable_settings(record)}
        for record in (first, second)
    )
    return [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]


def comparable_settings(record: RunRecord) -> dict[str, Any]:
    """The entry as plain data, in which an empty setting and one that is left out are the same."""
    entry = record.to_dict()["hyperparams"]
    for key in entry.keys() & {*DICT_KEYS, "callback"}:
        entry[key] = read_as_data(entry[key]) or None
    # A sweep moves the test levels when a run that trains on them is added, and its earlier runs are still its own.
    if isinstance(entry.get("evaluation"), dict):
        entry["evaluation"] = {key: value for key, value in entry["evaluation"].items() if key != TEST_START} or None
    return entry
