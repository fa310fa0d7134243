"""Finding, saving and loading models."""

import copy
import json
import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.save_util import json_to_data, load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, get_device

from sb3_fruitbot.algorithms.adapter import algorithm_for
from sb3_fruitbot.algorithms.state import replay_store_keys
from sb3_fruitbot.lookup import check_may_run, describe_missing, search_in
from sb3_fruitbot.storage.files import atomic_path
from sb3_fruitbot.storage.history import HISTORY_ATTRIBUTE, RECORD_ATTRIBUTE, count_frames, trained_levels
from sb3_fruitbot.storage.record import CODE_FOLDER, RunRecord
from sb3_fruitbot.storage.shipped import GAME_AGENTS, SHIPPED_MODELS
from sb3_fruitbot.tasks.levels import TRAINING_LEVELS

BEST_MODEL_FILE = "best_model.zip"
CHECKPOINT_FILE = "checkpoint.zip"
# These may be pickled functions, which load only under the Python that saved them.
_ONLY_FOR_TRAINING = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf", "exploration_schedule")
_NOT_IMPORTABLE = ("__main__.", "<run_path>.", "<locals>.")
# The last observations would be most of the file, and a loaded model resets its env anyway.
_NOT_SAVED = ("_last_obs", "_last_original_obs", "_last_episode_starts", "_last_lstm_states", HISTORY_ATTRIBUTE)


@dataclass
class ModelInfo:
    """
    :param run: All of its training that is known; ``None`` if none is
    :param steps_left: What remained of its budget when it was saved
    :param gaps: What ``run`` assumes or lacks
    """

    run: RunRecord | None
    steps: int
    steps_left: int
    gaps: Mapping[str, str]

    @classmethod
    def of(cls, attributes: Mapping[str, Any], source: object = "The model") -> "ModelInfo":
        """:param attributes: Those of a model in memory, or in a file"""
        stored, history, steps = (
            attributes.get(RECORD_ATTRIBUTE),
            attributes.get(HISTORY_ATTRIBUTE),
            attributes["num_timesteps"],
        )
        run = RunRecord.from_dict(stored, source) if stored else None
        gaps: dict[str, str] = {}
        if history:
            run, gaps = _with_history(run, history, steps)
        return cls(run, steps, max(0, attributes.get("_total_timesteps", 0) - steps), gaps)

    @classmethod
    def read(cls, path: Path) -> "ModelInfo":
        data = _read_data(path)
        # The earliest runs pickled a record whose settings held a class.
        if ":serialized:" in (data.get(RECORD_ATTRIBUTE) or {}):
            data.update(unpickle_attributes(path, RECORD_ATTRIBUTE))
        return cls.of(data, path)


def _with_history(run: RunRecord | None, history: dict[str, Any], steps: int) -> tuple[RunRecord, dict[str, str]]:
    gaps = {}
    trainings, levels = trained_levels(history)
    entry = {**(run.hyperparams if run else {}), "env_kwargs": history["env_kwargs"]}
    # Wrappers that cannot describe themselves are taken to be those of the run's own entry.
    if not (history["unknown_wrappers"] and run):
        entry.update(history["wrappers"])
    if history["unknown_wrappers"]:
        names, used = ", ".join(history["unknown_wrappers"]), "those of its run" if run else "no such wrapper"
        gaps["wrappers"] = f"The model was last trained under {names}, and is played with {used}. Pass any others as wrap_env."
    if not history["is_whole"]:
        levels.append((TRAINING_LEVELS.start, TRAINING_LEVELS.stop))
        gaps["levels"] = "The model does not say what it was first trained on. The labels assume levels 0-199."
    if history.get("own_predict"):
        gaps["predict"] = (
            f"The model was trained by {history['own_predict']}, whose own predict is not in its file, and is not used. "
            "To score that, load the model with its class, and pass it to evaluate."
        )
    latest = RunRecord(
        game=history["game"], algo="", seed=None, hyperparams=entry, earlier_levels=levels, earlier_trainings=trainings
    )
    if run:
        latest = latest.after(run).changed(
            algo=run.algo, seed=run.seed, reward_statistics=run.reward_statistics, pickles=run.pickles
        )
    return latest.changed(frames=latest.frames + count_frames(history, steps)), gaps


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Surrounds the unpickling of a model, which may import the user's modules and can raise anything."""
    check_may_run(f"The model {path}")
    search_beside(path)
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(f"Cannot load {path}: {describe_missing(str(error.name))}") from error
    except Exception as error:
        raise ValueError(f"Cannot load {path}: {type(error).__name__}: {error}") from error


def search_beside(model: Path) -> None:
    """Find the user's modules in the working folder or, failing that, among the copies that the model's run keeps."""
    for folder in (Path.cwd(), *(parent / CODE_FOLDER for parent in model.resolve().parents[:2])):
        search_in(folder)


def load_policy(path: Path, device: str = "auto") -> BasePolicy:
    """The policy alone needs neither the model's algorithm nor the memory of its rollout."""
    with opening(path), path.open("rb") as file:
        data, parameters, _ = load_from_zip_file(file, custom_objects=dict.fromkeys(_ONLY_FOR_TRAINING), device=device)
        assert data is not None
        kwargs = dict(data["policy_kwargs"])
        if data.get("use_sde"):
            kwargs["use_sde"] = True
        policy = data["policy_class"](data["observation_space"], data["action_space"], ConstantSchedule(0.0), **kwargs)
        policy.load_state_dict(parameters["policy"])
    return policy.to(get_device(device))


def load_model(path: Path, algorithm: type[BaseAlgorithm], **kwargs: Any) -> BaseAlgorithm:
    """
    :param algorithm: SB3's ``PPO`` or ``RecurrentPPO`` stands for our own class, if the model's policy is ours
    :param kwargs: Those of its ``load``
    """
    policy_class = unpickle_attributes(path, "policy_class")["policy_class"]
    with opening(path), path.open("rb") as file:
        return algorithm_for(algorithm, policy_class).load(file, **kwargs)


def load_weights(path: Path) -> dict[str, th.Tensor]:
    """The policy's weights. Reading them runs no code."""
    _read_data(path)
    with path.open("rb") as file:
        parameters: dict[str, Any] = load_from_zip_file(file, load_data=False, device="cpu")[1]
    return parameters["policy"]


def unpickle_attributes(path: Path, *names: str) -> dict[str, Any]:
    data = _read_data(path)
    with opening(path):
        attributes = json_to_data(json.dumps({name: data[name] for name in names}))
        return {name: attributes[name] for name in names}


def read_settings(path: Path) -> RunRecord | None:
    """A model's record with the objects of its settings, to train it on."""
    search_beside(path)
    run = ModelInfo.read(path).run
    if run is None:
        return None
    # Earlier releases recorded only the names of a script's or a config's classes. The model's own pickles hold them.
    for key, attribute in (("policy", "policy_class"), ("policy_kwargs", "policy_kwargs")):
        if not run.pickles and any(mark in str(run.hyperparams.get(key)) for mark in _NOT_IMPORTABLE):
            run = run.changed(hyperparams={**run.hyperparams, key: unpickle_attributes(path, attribute)[attribute]})
    return run.with_objects()


def save_model(model: BaseAlgorithm, path: Path, run: RunRecord, with_stores: bool = True) -> None:
    """
    :param run: Takes the place of the model's history
    :param with_stores: Also save the samples in its replay stores
    """
    setattr(model, RECORD_ATTRIBUTE, run.to_dict())
    portable: Any = copy.copy(model)
    if is_image_space(model.observation_space):
        portable.observation_space = _Call(spaces.Box, (0, 255, model.observation_space.shape, "uint8"))
    if isinstance(model.action_space, spaces.Discrete):
        portable.action_space = _Call(spaces.Discrete, (int(model.action_space.n),))
    left_out = [] if with_stores else replay_store_keys(model)
    with atomic_path(path) as partial, partial.open("wb") as file:
        portable.save(file, exclude=[*_NOT_SAVED, *left_out])


@dataclass
class _Call:
    """Unpickles as a call of ``function``. A space's own pickle from NumPy 2 does not load on Python 3.10's NumPy 1."""

    function: type
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


def _read_data(path: Path) -> dict[str, Any]:
    """A model's attributes, with nothing unpickled."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty")
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
        return {**data, "num_timesteps": int(data["num_timesteps"])}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is truncated, or not a zip file") from error
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a Stable-Baselines3 model") from error


def newest_model(folder: Path) -> Path | None:
    """The model in a run folder that has trained longest. The final model wins a tie."""
    ranks = {}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("checkpoints/[!.]*")], key=lambda path: (len(path.parts), path)):
        if path.is_file() and (path.suffix == ".zip" or path.name.isdigit()):
            try:
                is_copy = path.name.startswith(("rl_model_", "checkpoint"))
                ranks[path] = _read_data(path)["num_timesteps"], path.name != BEST_MODEL_FILE, not is_copy
            except ValueError as error:
                warnings.warn(f"{error}, so it is left out", stacklevel=2)
    return max(ranks, key=ranks.__getitem__, default=None)


def find_model(name: str | os.PathLike[str]) -> Path:
    """Resolve a model file (``.zip`` may be left out), a run folder, or the name of a shipped model."""
    shipped = SHIPPED_MODELS.get(name) if isinstance(name, str) else None
    # The games' agents have names that a user's models may have had first, so those are looked for before them.
    if shipped and name not in GAME_AGENTS:
        return shipped
    path = Path(name).expanduser()
    if path.is_dir() and (newest := newest_model(path)):
        return newest
    for candidate in (path, Path(f"{path}.zip")):
        if candidate.is_file():
            return candidate
    if shipped:
        return shipped
    if path.is_dir():
        raise ValueError(f"The folder {path} holds no model")
    hint = ". `sb3-fruitbot agents` lists the shipped agents" if str(name).lower().startswith("pretrained") else ""
    raise ValueError(f"No such file or folder: {path}{hint}")
