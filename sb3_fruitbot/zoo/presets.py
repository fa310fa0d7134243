"""Finding and reading hyperparameter files."""

import importlib
import re
import runpy
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from sb3_fruitbot.validation import check_choice

PRESET_FOLDER = Path(__file__).parents[2] / "zoo_hyperparams"
#: Where each algorithm looks for a game's entry when there is no ``-conf``.
_DEFAULT_PRESETS = {
    "ppo": ("ppo", "general", "minigrid", "mario", "atari", "snake"),
    "ppo_lstm": ("ppo_lstm", "impala_lstm"),
    "a2c": ("mario_a2c",),
    "dqn": ("mario_dqn",),
}


class _Loader(yaml.SafeLoader):
    """Reads ``5e-4`` as a number, which PyYAML's YAML 1.1 does not, and refuses a key that is given twice."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Merging rewrites a node's keys, so only the first visit sees them as they were typed.
        if not hasattr(node, "checked"):
            node.checked = True  # type: ignore[attr-defined]
            keys = [key.value for key, _ in node.value]
            for index, (key, _) in enumerate(node.value):
                if key.value in keys[:index]:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        super().flatten_mapping(node)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(f"Cannot read {path}: {' '.join(str(error).split())}") from error


def list_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESET_FOLDER.glob("*.yml"))}


def read_entry(config: str | None, algo: str, game: str) -> tuple[str, dict[str, Any]]:
    """
    Return the file that was read and the game's entry in it.

    :param config: As the zoo's ``-conf``, or the name of a preset
    """
    if config is not None:
        source, entries = _read_entries(config)
        # The zoo's own files have a default entry for vector observations, which is no use on pixels.
        default = entries.get("default")
        usable_default = default if isinstance(default, dict) and not str(default.get("policy")).startswith("Mlp") else None
        entry = {str(name).lower(): entry for name, entry in entries.items()}.get(game, usable_default)
        if not isinstance(entry, dict):
            raise ValueError(f"{source} has no entry for {game}. Its entries: {', '.join(map(str, entries))}")
        return source, deepcopy(entry)
    if (preset := _default_preset(algo, game)) is None:
        algos = [other for other in _DEFAULT_PRESETS if _default_preset(other, game)]
        raise ValueError(f"There are {game} hyperparameters for {' and '.join(algos)}. For {algo}, pass your own with -conf")
    return read_entry(preset, algo, game)


def _default_preset(algo: str, game: str) -> str | None:
    return next((name for name in _DEFAULT_PRESETS.get(algo, ()) if game in _read_entries(name)[1]), None)


def _read_entries(config: str) -> tuple[str, dict[str, Any]]:
    path = Path(config)
    if path.suffix.lower() in (".yml", ".yaml", ".py"):
        if not path.is_file():
            raise ValueError(f"No such hyperparameter file: {config}. Presets go by name alone: {', '.join(list_presets())}")
    elif config not in list_presets() and (module_entries := _import_entries(config)) is not None:
        return config, module_entries
    else:
        path = list_presets()[check_choice("preset", config, list_presets())]
    if path.suffix == ".py":
        return config, runpy.run_path(config)["hyperparams"]
    entries = read_yaml(path)
    if not isinstance(entries, dict):
        raise ValueError(f"{path} must hold one entry per game, starting with a line such as 'fruitbot:'")
    return str(path), entries


def _import_entries(module_name: str) -> dict[str, Any] | None:
    try:
        return getattr(importlib.import_module(module_name), "hyperparams", None)
    except ModuleNotFoundError as error:
        if not module_name.startswith(str(error.name)):
            raise
        return None
