"""Finding, saving and loading models."""

import copy
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, get_device

from sb3_fruitbot.runs.files import atomic_path
from sb3_fruitbot.runs.info import MODEL_ATTRIBUTE, RunInfo

PRETRAINED = Path(__file__).parents[1] / "pretrained" / "fruitbot.zip"
BEST_MODEL_FILE = "best_model.zip"
# These may be pickled functions, which load only under the Python that saved them.
_ONLY_FOR_TRAINING = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")


@dataclass
class SavedModel:
    """
    :param run: ``None`` for a model that was not trained through this package's commands
    :param steps_left: What remained of the run's budget when the model was saved
    """

    policy: BasePolicy
    run: RunInfo | None
    steps: int
    steps_left: int

    @classmethod
    def of(cls, model: BaseAlgorithm) -> "SavedModel":
        return cls._from_attributes(model.policy, vars(model))

    @classmethod
    def load(cls, path: Path, device: str = "auto") -> "SavedModel":
        """Load the policy alone, which needs neither the model's algorithm nor the memory of its rollout."""
        read_steps(path)
        try:
            with path.open("rb") as file:
                data, parameters, _ = load_from_zip_file(file, custom_objects=dict.fromkeys(_ONLY_FOR_TRAINING), device=device)
            assert data is not None
            arguments = data["observation_space"], data["action_space"], ConstantSchedule(0.0)
            policy = data["policy_class"](*arguments, **data["policy_kwargs"])
            policy.load_state_dict(parameters["policy"])
        # Unpickling can raise anything.
        except Exception as error:
            raise ValueError(f"Cannot load {path}: {type(error).__name__}: {error}") from error
        return cls._from_attributes(policy.to(get_device(device)), data)

    @classmethod
    def _from_attributes(cls, policy: BasePolicy, attributes: dict[str, Any]) -> "SavedModel":
        stored, steps = attributes.get(MODEL_ATTRIBUTE), attributes["num_timesteps"]
        return cls(policy, stored and RunInfo.from_dict(stored), steps, max(0, attributes["_total_timesteps"] - steps))


def save_model(model: BaseAlgorithm, path: Path, run: RunInfo) -> None:
    setattr(model, MODEL_ATTRIBUTE, run.to_dict())
    portable: Any = copy.copy(model)
    if is_image_space(model.observation_space):
        portable.observation_space = _Call(spaces.Box, (0, 255, model.observation_space.shape, "uint8"))
    if isinstance(model.action_space, spaces.Discrete):
        portable.action_space = _Call(spaces.Discrete, (int(model.action_space.n),))
    with atomic_path(path) as partial, partial.open("wb") as file:
        # The last observations would be most of the file, and a loaded model resets its env anyway.
        portable.save(file, exclude=["_last_obs", "_last_original_obs", "_last_episode_starts", "_last_lstm_states"])


@dataclass
class _Call:
    """Unpickles as a call of ``function``. A space's own pickle from NumPy 2 does not load on Python 3.10's NumPy 1."""

    function: type
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def read_steps(path: Path) -> int:
    """The step count of a saved model, read without unpickling anything."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    try:
        with zipfile.ZipFile(path) as archive:
            return int(json.loads(archive.read("data"))["num_timesteps"])
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is truncated, or not a zip file") from error
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a Stable-Baselines3 model") from error


def newest_model(folder: Path) -> Path | None:
    """The model in a run folder that has trained longest. The final model wins a tie."""
    candidates = sorted([*folder.glob("[!.]*"), *folder.glob("checkpoints/[!.]*")], key=lambda path: (len(path.parts), path))
    files = [path for path in candidates if path.is_file() and (path.suffix == ".zip" or path.name.isdigit())]
    return max(files, key=lambda path: (read_steps(path), path.name != BEST_MODEL_FILE), default=None)


def find_model(name: str | Path) -> Path:
    """Resolve a model file (``.zip`` may be left out), a run folder, or ``pretrained``."""
    if name == "pretrained":
        return PRETRAINED
    path = Path(name).expanduser()
    if path.is_dir():
        if (newest := newest_model(path)) is None:
            raise ValueError(f"The folder {path} holds no model")
        return newest
    for candidate in (path, Path(f"{path}.zip")):
        if candidate.is_file():
            return candidate
    raise ValueError(f"No such file or folder: {path}")
