"""Finding a game's entry in a preset or in the user's file."""

import functools
import importlib
import runpy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from pathlib import Path
from typing import Any

from sb3_fruitbot.experiments.yaml_files import read_yaml, without_blanks
from sb3_fruitbot.lookup import check_may_run, search_in
from sb3_fruitbot.validation import check_choice

PRESET_FOLDER = Path(__file__).parents[2] / "zoo_hyperparams"
#: Where each algorithm looks for a game's entry when there is no ``-conf``.
_DEFAULT_PRESETS = {
    "ppo": ("ppo", "general", "minigrid", "mario", "atari", "retro", "snake"),
    "ppo_lstm": ("ppo_lstm", "impala_lstm"),
    "a2c": ("mario_a2c",),
    "dqn": ("mario_dqn",),
}
#: Presets whose settings have changed since a release, and the names under which the earlier ones are kept.
_EARLIER_PRESETS = {
    "best": "best_untuned",
    "ppo_lstm": "ppo_lstm_plain",
    "general": "columns",
    "paper": "paper_sb3",
    "cs182": "cs182_sb3",
    "atari": "atari_nature",
    "mario_a2c": "mario_a2c_nature",
    "mario_dqn": "mario_dqn_linear",
}
_reads_earlier = ContextVar("reads_earlier", default=False)


@contextmanager
def earlier_presets() -> Iterator[None]:
    """Within this, a preset's name gives its earlier settings."""
    token = _reads_earlier.set(True)
    try:
        yield
    finally:
        _reads_earlier.reset(token)


def list_presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESET_FOLDER.glob("*.yml"))}


def read_entry(config: str | None, algo: str, *names: str) -> tuple[str, dict[str, Any]]:
    """
    Return the file that was read and the game's entry in it.

    :param config: As the zoo's ``-conf``, or the name of a preset
    :param names: What the game is called; the first that has an entry counts
    """
    if config is None and (config := _default_preset(algo, names)) is None:
        algos = " and ".join(other for other in _DEFAULT_PRESETS if _default_preset(other, names))
        raise ValueError(f"There are {names[0]} hyperparameters for {algos}. For {algo}, pass your own with -conf")
    source, entries = _read_entries(config)
    for name in names:
        if len(keys := [key for key in entries if str(key).lower() == name.lower()]) > 1:
            raise ValueError(f"{source} has two entries for {name}: {keys[0]} and {keys[1]}")
        if keys and isinstance(entries[keys[0]], dict):
            return source, deepcopy(entries[keys[0]])
    # The zoo's own files have a default entry for vector observations, which is no use on pixels.
    if isinstance(default := entries.get("default"), dict) and not str(default.get("policy")).startswith("Mlp"):
        return source, deepcopy(default)
    raise ValueError(f"{source} has no entry for {names[0]}. Its entries: {', '.join(map(str, entries))}")


def _default_preset(algo: str, names: Sequence[str]) -> str | None:
    return next((preset for preset in _DEFAULT_PRESETS.get(algo, ()) if _read_preset(preset).keys() & names), None)


@functools.cache
def _read_preset(name: str) -> dict[str, Any]:
    return without_blanks(read_yaml(list_presets()[name]))


def _read_entries(config: str) -> tuple[str, dict[str, Any]]:
    path = Path(config).expanduser()
    if path.suffix.lower() not in (".yml", ".yaml", ".py") and path.name == config:
        if config.lower() not in list_presets() and (entries := _import_entries(config)) is not None:
            return config, entries
        name = check_choice("preset", config, list_presets())
        return str(list_presets()[name]), _read_preset(_EARLIER_PRESETS.get(name, name) if _reads_earlier.get() else name)
    if not path.is_file():
        similar = [other for suffix in (".yml", ".yaml") if (other := Path(f"{path}{suffix}")).is_file()]
        hint = f"Did you mean {similar[0]}?" if similar else f"Presets go by name alone: {', '.join(list_presets())}"
        raise ValueError(f"No such hyperparameter file: {config}. {hint}")
    search_in(path.parent)
    if path.suffix == ".py":
        check_may_run(config)
        entries = runpy.run_path(str(path)).get("hyperparams")
    else:
        entries = without_blanks(read_yaml(path))
    if not isinstance(entries, dict):
        raise ValueError(
            f"{path} must hold one entry per game: a line such as 'fruitbot:', or in Python a dict named hyperparams"
        )
    return str(path), entries


def _import_entries(module_name: str) -> dict[str, Any] | None:
    if not all(part.isidentifier() for part in module_name.split(".")):
        return None
    check_may_run(f"The conf {module_name}, which is not a preset,")
    search_in(Path.cwd())
    try:
        return getattr(importlib.import_module(module_name), "hyperparams", None)
    except ModuleNotFoundError as error:
        if not module_name.startswith(str(error.name)):
            raise
        return None
