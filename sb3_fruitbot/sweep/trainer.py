"""The process of one run of a sweep. It takes the run's folder as its argument, and the run's JSON on standard input."""

import argparse
import json
import sys
from pathlib import Path

from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.models import newest_model
from sb3_fruitbot.zoo.in_folder import FolderManager, exclusive_use
from sb3_fruitbot.zoo.manager import ZOO_DEFAULT_EVAL_FREQ

_CHECKPOINTS_PER_RUN = 20


class _SweepManager(FolderManager):
    def checkpoint_path(self, steps: int) -> Path:
        return self.folder / "checkpoint.zip"


def train(run: RunInfo, folder: Path) -> None:
    with exclusive_use(folder):
        checkpoint = newest_model(folder)
        manager = _SweepManager(
            argparse.Namespace(algo=run.algo, env=run.game, env_kwargs=None, seed=run.seed),
            run.algo,
            run.game,
            str(folder),
            eval_freq=ZOO_DEFAULT_EVAL_FREQ,
            trained_agent=str(checkpoint or ""),
            seed=run.seed or 0,
        )
        manager.place("the sweep", run.hyperparams, folder, same_run=checkpoint is not None)
        prepared = manager.setup_experiment()
        assert prepared is not None
        manager.save_freq = manager.plan.whole_rollouts(max(1, run.hyperparams["n_timesteps"] // _CHECKPOINTS_PER_RUN))
        manager.learn(prepared[0])
        manager.save_trained_model(prepared[0])


if __name__ == "__main__":
    train(RunInfo.from_dict(json.load(sys.stdin)), Path(sys.argv[1]))
