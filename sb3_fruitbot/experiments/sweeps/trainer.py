"""
The process of one run of a sweep. Its arguments are the run's folder, its device, and the folders with the user's modules.
It reads the run's record from standard input.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from sb3_fruitbot.errors import one_line_errors
from sb3_fruitbot.experiments.folders import exclusive_use
from sb3_fruitbot.experiments.run import Run, RunOptions, resumption_in
from sb3_fruitbot.experiments.spec import RunSpec
from sb3_fruitbot.lookup import search_in
from sb3_fruitbot.storage.record import CODE_FOLDER, RunRecord

_CHECKPOINTS_PER_RUN = 20


def train(record: RunRecord, folder: Path, device: str) -> None:
    spec = replace(RunSpec.parse(record.game, record.algo, record.seed, record.hyperparams), method=record.method)
    options = RunOptions(
        device,
        save_freq=spec.whole_rollouts(max(1, spec.entry.n_timesteps // _CHECKPOINTS_PER_RUN)),
        checkpoint_name=lambda _: "checkpoint.zip",
        resume_hint="To resume, run the same command again.",
    )
    with exclusive_use(folder):
        run = Run(spec, options, resumption_in(folder, spec, "--output"))
        run.open(folder)
        run.learn()
        run.finish()


if __name__ == "__main__":
    _, run_folder, run_device, *code_folders = sys.argv
    for code_folder in (*code_folders, f"{run_folder}/{CODE_FOLDER}"):
        search_in(Path(code_folder))
    with one_line_errors("sb3-fruitbot sweep"):
        train(RunRecord.from_dict(json.load(sys.stdin), "The run"), Path(run_folder), run_device)
