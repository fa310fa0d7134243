"""
The process of one run of a sweep. Its argument is the run's folder. It reads its job as one line of standard input,
and stops when that input is closed.
"""

import json
import os
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path

from sb3_fruitbot.common.errors import one_line_errors
from sb3_fruitbot.common.trust import trusting_code
from sb3_fruitbot.common.user_modules import search_in
from sb3_fruitbot.runs.driver import open_run
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.user_code import changed_modules
from sb3_fruitbot.settings.presets import Presets
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.finding import newest_model
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps import JobOptions

#: The run of a sweep that was killed just now may still be saving.
_SECONDS_TO_WAIT_FOR_FOLDER = 60


def train(record: RunRecord, folder: Path, job: JobOptions) -> None:
    def choose(_: Presets) -> RunSpec:
        # A run goes on with the code that it began with.
        if (model := newest_model(folder)) and changed_modules(folder):
            ModelFile(model).origin.put_code_first()
        return RunSpec.from_record(record.with_objects())

    options = RunOptions(
        device=job.device,
        folder=folder,
        folder_flag="--output",
        seconds_to_wait=_SECONDS_TO_WAIT_FOR_FOLDER,
        tensorboard_in_folder=True,
        wandb_project=job.wandb_project,
    )
    with trusting_code(job.trust_code), closing(open_run(choose, options)) as run:
        if not run.is_finished:
            run.complete()


def _stop_when_the_sweep_ends() -> None:
    # Python cannot exit while a thread waits on sys.stdin itself.
    while os.read(sys.stdin.fileno(), 1):
        pass
    signal.raise_signal(signal.SIGTERM)


@one_line_errors("sb3-fruitbot sweep")
def main() -> None:
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_stop_when_the_sweep_ends, daemon=True).start()
    for code_folder in job["code_folders"]:
        search_in(Path(code_folder))
    train(RunRecord.from_dict(job["run"], "The run"), Path(sys.argv[1]), JobOptions(**job["options"]))
