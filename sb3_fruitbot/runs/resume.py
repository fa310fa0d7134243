"""What a run takes over from the model that it continues."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.trust import is_trusted
from sb3_fruitbot.envs.levels import ASSUMED_TRAINING_LEVELS
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.runs.checkpoints import REPLAY_BUFFER_FILE
from sb3_fruitbot.storage.finding import BEST_MODEL_FILE, CHECKPOINT_FILE, newest_model, read_steps
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.model_info import ModelInfo
from sb3_fruitbot.storage.pickles import unpickle_file
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord


def after_model(record: RunRecord, model: ModelInfo) -> RunRecord:
    """``record``, for a run from ``model``'s weights. A model that records nothing is taken to know the usual levels."""
    if model.run is None:
        assumed = [ASSUMED_TRAINING_LEVELS] if model.steps else []
        return record.changed(frames=model.steps * record.task.interface.frames_per_step, earlier_levels=assumed)
    record.task.check_held_out(model.run.trained_levels)
    return record.after(model.run)


@dataclass
class Resumption:
    """
    A saved model that a run goes on training.

    :param folder: The run folder that the model lies in, whose logs the new run continues
    :param adds_budget: Whether to train for the entry's budget, and not for what the model had left of its own
    """

    file: ModelFile
    folder: Path | None
    adds_budget: bool

    @classmethod
    def of(cls, name: str | os.PathLike[str], adds_budget: bool | None = None) -> "Resumption":
        """
        :param name: A model file, a run folder, or the name of a shipped agent
        :param adds_budget: By default, only if the model's run is over, its final scores included
        """
        file = ModelFile.open(name, for_training=True)
        folder = _run_folder_of(file)
        if adds_budget is None:
            adds_budget = file.info.steps_left == 0 and (folder is None or (folder / SCORES_FILE).is_file())
        # A checkpoint of the same step also has the samples that the best and the final model leave out.
        if folder and (checkpoint := folder / CHECKPOINT_FILE).is_file() and not checkpoint.samefile(file.path):
            with suppress(ValueError):
                if read_steps(checkpoint) == file.info.steps:
                    file = ModelFile(checkpoint, for_training=True)
        return cls(file, folder, adds_budget)

    @property
    def model(self) -> ModelInfo:
        return self.file.info

    @property
    def is_latest(self) -> bool:
        """False if its run went on after this model, so that resuming starts a branch."""
        if self.folder is None:
            return True
        newest = newest_model(self.folder)
        return newest is None or read_steps(newest) == self.model.steps

    def continue_record(self, record: RunRecord) -> RunRecord:
        """``record`` with the earlier run's counts."""
        earlier = self.model.run
        if earlier and earlier.game != record.game:
            raise ValueError(
                f"The model to continue was trained on {earlier.game}, not on {record.game}. Use fine_tune for that"
            )
        record = after_model(record, self.model)
        if earlier:
            kept = earlier.model_dump(include={"run_id", "seconds", "reward_statistics", "steps_before_budget", "precisions"})
            record = record.changed(**kept, method=record.method or earlier.method)
            # Without its folder there is no log of episodes to go on with.
            if self.folder:
                record = record.changed(episodes=earlier.episodes)
        if self.adds_budget:
            record = record.changed(steps_before_budget=self.model.steps)
        return record

    def bring_best_model(self, record: RunRecord, new_folder: Path) -> None:
        """Give ``record`` the earlier best model and its score to beat, unless the game has changed since."""
        if self.folder is None or not (self.folder / BEST_MODEL_FILE).is_file():
            return
        best = ModelFile(self.folder / BEST_MODEL_FILE)
        if best.info.run and best.info.run.task.env_kwargs == record.task.env_kwargs:
            record.best_score = best.info.run.best_score
            write_bytes(new_folder / BEST_MODEL_FILE, best.content)

    def refill_replay_buffer(self, model: OffPolicyAlgorithm) -> None:
        """Load the buffer that the run left beside the model, or else warm up again."""
        path = self.file.path.with_name(REPLAY_BUFFER_FILE)
        if not path.is_file():
            model.learning_starts += model.num_timesteps
            return
        run_id = self.model.run.run_id if self.model.run else None
        with path.open("rb") as file:
            origin = replace(self.file.origin, name=str(path), is_trusted=is_trusted(file, run_id))
            file.seek(0)
            with origin.using():
                buffer = unpickle_file(file)
        if not isinstance(buffer, ReplayBuffer):
            raise ValueError(f"{path} is not a replay buffer")
        # As SB3's load_replay_buffer does, which would unpickle freely.
        model.replay_buffer, buffer.device = buffer, model.device
        if isinstance(buffer, HerReplayBuffer):
            assert model.env is not None
            buffer.set_env(model.env)
            buffer.truncate_last_trajectory()


def _run_folder_of(file: ModelFile) -> Path | None:
    for folder in file.path.resolve().parents[:2]:
        if (folder / RUN_FILE).is_file():
            # A model may have been copied into the folder of an unrelated run.
            is_its_own = file.info.run is not None and RunRecord.read(folder).run_id == file.info.run.run_id
            return folder if is_its_own else None
    return None
