"""The model files in a run's folder."""

from pathlib import Path

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.common.files import atomic_path, flush_to_disk
from sb3_fruitbot.common.trust import note_as_own
from sb3_fruitbot.envs.normalization import (
    read_reward_statistics,
    read_statistics,
    restore_reward_statistics,
    restore_statistics,
)
from sb3_fruitbot.envs.task import MONITOR_FILE
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.ppo.base import NonFiniteLossError
from sb3_fruitbot.ppo.state import replay_store_keys
from sb3_fruitbot.runs.logs import LOG_FILES, PROGRESS_FILE
from sb3_fruitbot.storage.finding import BEST_MODEL_FILE, CHECKPOINT_FILE
from sb3_fruitbot.storage.kept_code import CODE_FOLDER
from sb3_fruitbot.storage.record import PRESETS_FILE, RUN_FILE, RunRecord
from sb3_fruitbot.storage.saving import save_model

REPLAY_BUFFER_FILE = "replay_buffer.pkl"
#: All that a run may write into its folder, besides its final model.
RUN_FOLDER_NAMES = (
    *LOG_FILES,
    *(RUN_FILE, PRESETS_FILE, SCORES_FILE, CODE_FOLDER, BEST_MODEL_FILE, CHECKPOINT_FILE, REPLAY_BUFFER_FILE),
    *("checkpoints", "tensorboard"),
)


def final_model_name(name: str) -> str:
    """It names a zip file and a folder. A user's task may be called anything, and must not take a name of the run's own."""
    is_ours = (
        name.lower() in RUN_FOLDER_NAMES or f"{name.lower()}.zip" in RUN_FOLDER_NAMES or name.lower().startswith("rl_model_")
    )
    if is_ours or name.startswith("."):
        return f"model_{name}"
    return name


def check_weights(model: BaseAlgorithm) -> None:
    if not all(parameter.isfinite().all() for parameter in model.policy.parameters()):
        raise NonFiniteLossError(f"The weights are not finite at step {model.num_timesteps:,}")


def restore_normalizer(model: BaseAlgorithm, record: RunRecord) -> None:
    """Give the model's ``VecNormalize`` the statistics that were saved with it."""
    if (normalizer := model.get_vec_normalize_env()) is None:
        return
    if record.reward_statistics:
        restore_reward_statistics(normalizer, record.reward_statistics)
    if record.observation_statistics and normalizer.norm_obs:
        restore_statistics(normalizer, record.observation_statistics)


class Checkpoints:
    """
    Only checkpoints hold the samples of replay stores. So the best and the final model stay small enough to share.

    :param record: Is saved inside each model
    :param keeps_replay_buffer: Save an off-policy algorithm's buffer with each checkpoint, and not only at a stop
    """

    def __init__(self, model: BaseAlgorithm, record: RunRecord, folder: Path, keeps_replay_buffer: bool) -> None:
        self.model, self.record, self.folder = model, record, folder
        self.keeps_replay_buffer = keeps_replay_buffer

    def save(self, name: str) -> None:
        """Save a checkpoint, with all that resuming needs."""
        self._save_model(self.folder / name, with_stores=True)
        if self.keeps_replay_buffer:
            self._save_replay_buffer()

    def save_best(self) -> None:
        self._save_model(self.folder / BEST_MODEL_FILE, with_stores=False)

    def save_last(self, path: Path, is_finished: bool) -> None:
        """Save the model of a run that ends. The checkpoint stays only if it holds more than that."""
        has_stores = bool(replay_store_keys(self.model))
        if has_stores:
            self._save_model(self.folder / CHECKPOINT_FILE, with_stores=True)
        self._save_model(path, with_stores=False)
        if not has_stores:
            (self.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        if self.keeps_replay_buffer or not is_finished:
            self._save_replay_buffer()

    def _save_model(self, path: Path, with_stores: bool) -> None:
        check_weights(self.model)
        if (normalizer := self.model.get_vec_normalize_env()) is not None:
            self.record.reward_statistics = read_reward_statistics(normalizer)
            self.record.observation_statistics = read_statistics(normalizer)
        # After a power cut, the logs must reach as far as the model.
        for log in (PROGRESS_FILE, MONITOR_FILE):
            flush_to_disk(self.folder / log)
        save_model(self.model, path, self.record, with_stores)

    def _save_replay_buffer(self) -> None:
        if isinstance(self.model, OffPolicyAlgorithm):
            with atomic_path(self.folder / REPLAY_BUFFER_FILE) as partial, partial.open("wb") as file:
                self.model.save_replay_buffer(file)
                file.flush()
                note_as_own(partial, self.record.run_id)
