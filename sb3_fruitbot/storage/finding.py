"""Which file a model's name stands for."""

import json
import os
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

from sb3_fruitbot.storage.shipped import SHIPPED_MODELS

BEST_MODEL_FILE = "best_model.zip"
CHECKPOINT_FILE = "checkpoint.zip"


def find_model(name: str | os.PathLike[str]) -> Path:
    """
    The one rule for a model's name: a run folder, a file (``.zip`` may be left out), or else a shipped agent.

    :param name: A path object never stands for a shipped agent
    """
    path = Path(name).expanduser()
    if path.is_dir() and (newest := newest_model(path)):
        return newest
    for candidate in (path, Path(f"{path}.zip")):
        if candidate.is_file():
            return candidate
    if isinstance(name, str) and name in SHIPPED_MODELS:
        return SHIPPED_MODELS[name]

    if path.is_dir():
        raise ValueError(f"The folder {path} holds no model")
    if str(name).lower().startswith("pretrained"):
        raise ValueError(f"No such file or folder: {path}. `sb3-fruitbot agents` lists the shipped agents")
    raise ValueError(f"No such file or folder: {path}")


def newest_model(folder: Path) -> Path | None:
    """The model in a run folder that has trained longest. The final model wins a tie."""
    ranks = {}
    for path in sorted([*folder.glob("[!.]*"), *folder.glob("checkpoints/[!.]*")], key=lambda path: (len(path.parts), path)):
        if path.is_file() and (path.suffix == ".zip" or path.name.isdigit()):
            try:
                is_copy = path.name.startswith(("rl_model_", "checkpoint"))
                ranks[path] = read_steps(path), path.name != BEST_MODEL_FILE, not is_copy
            except ValueError as error:
                warnings.warn(f"{error}, so it is left out", stacklevel=2)
    return max(ranks, key=ranks.__getitem__, default=None)


def read_steps(path: Path) -> int:
    """What a model has trained for. This reads only the head of its file, which may take gigabytes in all."""
    with path.open("rb") as file:
        return int(read_attributes(file, path)["num_timesteps"])


def read_attributes(file: IO[bytes], path: Path) -> dict[str, Any]:
    """
    A model's attributes, with nothing unpickled.

    :param file: The model's zip file
    :param path: What an error calls it
    """
    if file.seek(0, os.SEEK_END) == 0:
        raise ValueError(f"{path} is empty")
    try:
        with zipfile.ZipFile(file) as archive:
            attributes = json.loads(archive.read("data"))
        return {**attributes, "num_timesteps": int(attributes["num_timesteps"])}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is truncated, or not a zip file") from error
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a Stable-Baselines3 model") from error
