"""Reading a sweep file into its runs."""

import itertools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rl_zoo3.utils import ALGOS

from sb3_fruitbot.games.catalog import GYM_GAMES
from sb3_fruitbot.procgen.games import GAMES
from sb3_fruitbot.report.runs import MAX_RUNS
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.sweep.overrides import override
from sb3_fruitbot.validation import check_choice, check_integer, check_keys
from sb3_fruitbot.zoo.checks import check_entry
from sb3_fruitbot.zoo.plan import Plan
from sb3_fruitbot.zoo.presets import PRESET_FOLDER, read_entry, read_yaml

SWEEP_FOLDER = PRESET_FOLDER / "sweeps"
#: These choose the entry and its budget. They may stand at the top of the file, or vary like any setting.
_RUN_KEYS = ("env", "algo", "conf", "frames")
_MAX_NAME_LENGTH = 120


@dataclass
class Job:
    """
    :param name: Its folder, relative to the sweep's
    """

    name: str
    run: RunInfo


def find_sweep(name: str) -> Path:
    """A file, or the name of a shipped sweep."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    shipped = {path.stem: path for path in sorted(SWEEP_FOLDER.glob("*.yml"))}
    if path.suffix:
        raise ValueError(f"No such sweep file: {name}. Shipped sweeps go by name alone: {', '.join(shipped)}")
    return shipped[check_choice("sweep", name, shipped)]


def read_jobs(path: Path) -> list[Job]:
    """Every run of the sweep, checked. The first seed of each setting comes first, so that a part is already of use."""
    sweep = read_yaml(path)
    if not isinstance(sweep, dict):
        raise ValueError(f"{path} must hold key: value pairs, such as 'seeds: [1, 2, 3]'")
    check_keys("sweep key", sweep, (*_RUN_KEYS, "seeds", "set", "variants", "grid"))
    seeds = [check_integer("Each seed", seed, 0, 2**32 - 1) for seed in _values("seeds", sweep.get("seeds", [1]))]
    common = {**{key: sweep[key] for key in _RUN_KEYS if key in sweep}, **_pairs("set", sweep.get("set"))}
    variants = _pairs("variants", sweep.get("variants")) or {"": {}}
    grid = {key: _values(f"grid's {key}", values) for key, values in _pairs("grid", sweep.get("grid")).items()}
    if (count := len(seeds) * len(variants) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise ValueError(f"A sweep has {MAX_RUNS} runs at most, and {path} has {count:,}")

    settings: dict[str, tuple[str, str, dict[str, Any]]] = {}
    for (variant, changes), values in itertools.product(variants.items(), itertools.product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        name = _folder_name(variant, point)
        if name.lower() in map(str.lower, settings):
            raise ValueError(f"Two settings would share the folder {name}")
        try:
            settings[name] = _resolve({**common, **_pairs(f"The variant {variant}", changes), **point}, path.parent)
        except ValueError as error:
            raise ValueError(f"In the setting {name}: {error}") from error
    return [
        Job(f"{name}/seed{seed}", RunInfo(game, algo, seed, entry))
        for seed in seeds
        for name, (game, algo, entry) in settings.items()
    ]


def _resolve(changes: dict[str, Any], folder: Path) -> tuple[str, str, dict[str, Any]]:
    game = check_choice("env", changes.pop("env", "fruitbot"), [*GAMES, *GYM_GAMES])
    algo = check_choice("algo", changes.pop("algo", "ppo"), ALGOS)
    conf, frames = changes.pop("conf", None), changes.pop("frames", None)
    if conf is not None:
        conf = str(folder / str(conf)) if (folder / str(conf)).is_file() else str(conf)
    _, entry = read_entry(conf, algo, game)
    for path, value in changes.items():
        override(entry, path, value)
    entry = check_entry(entry, algo, game, {})
    try:
        entry = json.loads(json.dumps(entry))
    except TypeError as error:
        raise ValueError(f"A sweep's settings must be plain data, with classes given by name: {error}") from error
    plan = Plan.of(RunInfo(game, algo, None, entry), None, None)
    if frames is not None:
        if "n_timesteps" in changes:
            raise ValueError("Give the budget as frames or as n_timesteps, not as both")
        rollout_frames = plan.steps_per_rollout * plan.frames_per_step
        entry["n_timesteps"] = check_integer("frames", frames, rollout_frames) // rollout_frames * plan.steps_per_rollout
    return game, algo, entry


def _folder_name(variant: str, point: dict[str, Any]) -> str:
    parts = [variant, *(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())]
    cleaned = [re.sub(r"[^\w.=+-]+", "_", part).strip("_.").replace("=_", "=") for part in parts]
    name = ",".join(filter(None, cleaned)) or "base"
    if len(name.encode()) > _MAX_NAME_LENGTH:
        raise ValueError(f"The folder name {name} is longer than {_MAX_NAME_LENGTH} bytes. Name the settings under variants")
    return name


def _pairs(what: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ValueError(f"{what} must be key: value pairs, not {value!r}")
    return {str(key): item for key, item in (value or {}).items()}


def _values(what: str, values: Any) -> list[Any]:
    if not isinstance(values, list) or not values or any(value in values[:index] for index, value in enumerate(values)):
        raise ValueError(f"{what} must be a list of different values, such as [1, 2, 3], not {values!r}")
    return values
