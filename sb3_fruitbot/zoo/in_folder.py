"""A run in a folder of the caller's choice, which the same call resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sb3_fruitbot.runs.info import RUN_FILE, RunInfo
from sb3_fruitbot.runs.logs import PROGRESS_FILE
from sb3_fruitbot.runs.models import newest_model
from sb3_fruitbot.zoo.manager import ProcgenExperimentManager


class FolderManager(ProcgenExperimentManager):
    """Takes its entry and its folder from :meth:`place`, and not from the zoo's flags."""

    def place(self, source: str, entry: dict[str, Any], folder: Path, same_run: bool) -> None:
        """:param same_run: Whether the model to continue is a checkpoint of this very run"""
        self.source = source
        self.entry = entry
        self.same_run = same_run
        self.save_path = str(folder)
        self.params_path = str(folder / self.env_name)

    def base_entry(self) -> tuple[str, dict[str, Any]]:
        return self.source, self.entry

    def steps_wanted(self) -> int:
        return self.resumption.model.steps_left if self.resumption and self.same_run else int(self.entry["n_timesteps"])

    def how_to_resume(self) -> str:
        return "To resume, run the same command again."


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            yield
    except Timeout:
        raise ValueError(f"Another process is training in {folder}") from None


def check_holds_no_other_run(folder: Path, run: RunInfo, folder_flag: str) -> None:
    """:param folder_flag: The flag with which the user can choose another folder"""
    if not (folder / RUN_FILE).is_file():
        if newest_model(folder) or (folder / PROGRESS_FILE).exists():
            raise ValueError(f"{folder} holds another run. Choose another {folder_flag}")
        return
    ours, theirs = (_settings(info) for info in (run, RunInfo.read(folder)))
    if differing := [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]:
        raise ValueError(f"{folder} holds another run, which differs in {', '.join(differing)}. Choose another {folder_flag}")


def _settings(run: RunInfo) -> dict[str, Any]:
    return {"env_name": run.game, "algo": run.algo, "seed": run.seed, **run.hyperparams}
