"""What a run takes over from the model that ``-i`` names."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_fruitbot.runs.files import atomic_path
from sb3_fruitbot.runs.info import RUN_FILE, RunInfo
from sb3_fruitbot.runs.models import BEST_MODEL_FILE, SavedModel

REPLAY_BUFFER_FILE = "replay_buffer.pkl"
_POLICY_KEYS = ("policy", "policy_kwargs")


def refill_replay_buffer(model: OffPolicyAlgorithm, saved: Path) -> None:
    """Load the buffer that ``--save-replay-buffer`` left beside the model, or else warm up again."""
    if (path := saved.with_name(REPLAY_BUFFER_FILE)).is_file():
        model.load_replay_buffer(path)
    else:
        model.learning_starts += model.num_timesteps


@dataclass
class Resumption:
    """
    :param folder: The run folder that the model lies in, whose logs the new run continues
    """

    model: SavedModel
    folder: Path | None

    @classmethod
    def of(cls, path: Path) -> "Resumption":
        model = SavedModel.load(path, device="cpu")
        folders = [folder for folder in path.resolve().parents[:2] if (folder / RUN_FILE).is_file()]
        # A model may have been copied into the folder of an unrelated run.
        related = model.run and folders and RunInfo.read(folders[0]).run_id == model.run.run_id
        return cls(model, folders[0] if related else None)

    def keep_policy(self, entry: dict[str, Any]) -> dict[str, Any]:
        """A loaded model keeps its policy, so the entry that describes the run must too."""
        if self.model.run is None:
            return entry
        kept = {key: value for key, value in self.model.run.hyperparams.items() if key in _POLICY_KEYS}
        if any(entry.get(key) != kept.get(key) for key in _POLICY_KEYS):
            print(f"The model keeps the policy that it was made with: {kept}")
        return {**{key: value for key, value in entry.items() if key not in _POLICY_KEYS}, **kept}

    def continue_run(self, run: RunInfo) -> RunInfo:
        """Return ``run`` with the earlier run's counts."""
        earlier = self.model.run
        if earlier is None:
            return replace(run, frames=self.model.steps)
        if earlier.game != run.game:
            raise ValueError(f"The model to continue was trained on {earlier.game}, not on {run.game}")
        if seen := set(earlier.trained_stages) & set(getattr(run.setup.config, "test_stages", ())):
            raise ValueError(f"The model to continue was trained on {', '.join(sorted(seen))}, so that is no test stage")
        other_levels = [[levels.start, levels.stop] for levels in earlier.trained_levels if levels != run.setup.config.levels]
        return replace(
            run,
            run_id=earlier.run_id,
            earlier_levels=other_levels,
            earlier_stages=earlier.trained_stages,
            frames=earlier.frames,
            seconds=earlier.seconds,
            episodes=earlier.episodes if self.folder else 0,
            reward_statistics=earlier.reward_statistics,
        )

    def bring_best_model(self, run: RunInfo, new_folder: Path) -> None:
        """Give ``run`` the earlier best model and its score to beat, unless the game has changed since."""
        if self.folder and (best := self.folder / BEST_MODEL_FILE).is_file():
            best_run = SavedModel.load(best, device="cpu").run
            if best_run and best_run.setup.config == run.setup.config:
                run.best_score = best_run.best_score
                with atomic_path(new_folder / BEST_MODEL_FILE) as partial:
                    shutil.copyfile(best, partial)
