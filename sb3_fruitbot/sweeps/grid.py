"""Reading a sweep file into its runs."""

import itertools
import math
import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from sb3_fruitbot.common.checks import check_choice, check_integer, check_keys
from sb3_fruitbot.common.lookup import as_list
from sb3_fruitbot.common.trust import NeedsCodeError
from sb3_fruitbot.common.user_modules import search_in
from sb3_fruitbot.envs.levels import Split
from sb3_fruitbot.runs.folders import TEST_START
from sb3_fruitbot.runs.options import RunOptions
from sb3_fruitbot.runs.run import Run
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.settings.presets import PRESET_FOLDER, Presets
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.settings.yaml_files import Blank, read_yaml, without_blanks
from sb3_fruitbot.storage.record import PRESETS_FILE, RunRecord
from sb3_fruitbot.sweeps import MAX_RUNS

SWEEP_FOLDER = PRESET_FOLDER / "sweeps"
#: These choose the entry and its budget. They may stand at the top of the file, or vary like any setting.
_RUN_KEYS = ("env", "algo", "conf", "frames")
_MAX_NAME_LENGTH = 120


def find_sweep(name: str) -> Path:
    """A file, or the name of a shipped sweep."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    shipped = {path.stem: path for path in sorted(SWEEP_FOLDER.glob("*.yml"))}
    if path.suffix:
        raise ValueError(f"No such sweep file: {name}. Shipped sweeps go by name alone: {', '.join(shipped)}")
    return shipped[check_choice("sweep", name, shipped)]


def read_jobs(path: Path, presets: Presets | None = None, methods: Sequence[Path] = ()) -> dict[str, RunRecord | None]:
    """
    Every run of the sweep, checked, by its folder. Order by seed, so that an interrupted sweep covers every setting.
    While settings are only being read, a run that cannot be checked without running code is ``None``.

    :param methods: Files of the user's, each of which is a further variant
    """
    sweep = read_yaml(path)
    if not isinstance(sweep, dict):
        raise ValueError(f"{path} must hold key: value pairs, such as 'seeds: [1, 2, 3]'")
    check_keys("sweep key", sweep, (*_RUN_KEYS, "seeds", "set", "variants", "grid"))
    search_in(path.parent)
    seeds = [check_integer("Each seed", seed, 0, 2**32 - 1) for seed in _values("seeds", sweep.get("seeds", [1]))]
    common = _changes(path.name, {key: sweep[key] for key in _RUN_KEYS if key in sweep})
    common = _combine(common, _changes("set", sweep.get("set")), "at the top of the file and under set")
    variants = {
        name: _changes(f"The variant {name}", value) for name, value in _pairs("variants", sweep.get("variants")).items()
    }
    variants = _with_methods(variants or {path.stem if methods else "": {}}, methods)
    grid = {key: _values(f"grid's {key}", values) for key, values in _pairs("grid", sweep.get("grid")).items()}
    if (count := len(seeds) * len(variants) * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise ValueError(f"A sweep has {MAX_RUNS:,} runs at most, and {path} has {count:,}")

    settings: dict[str, tuple[str, RunRecord | None]] = {}
    for (variant, changes), values in itertools.product(variants.items(), itertools.product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        if (name := _folder_name(variant, point)).lower() in settings:
            raise ValueError(f"Two settings would share the folder {name}")
        own = _combine(changes, point, f"by the variant {variant} and by the grid")
        record = _read_setting(name, _followed_by(common, own), path.parent, presets or Presets())
        method = ", ".join(filter(None, [variant, *(_label(key, value) for key, value in point.items() if key != "env")]))
        settings[name.lower()] = name, record and record.changed(method=method or path.stem)
    records = _on_common_test_levels(dict(settings.values()))
    return {f"{name}/seed{seed}": record and record.changed(seed=seed) for seed in seeds for name, record in records.items()}


def _with_methods(variants: dict[str, dict[str, Any]], files: Sequence[Path]) -> dict[str, dict[str, Any]]:
    variants = dict(variants)
    for file in files:
        if not file.is_file():
            raise ValueError(f"No such file of a method: {file}")
        if file.stem in variants:
            raise ValueError(f"The sweep already has a variant {file.stem}. Give {file} another name")
        variants[file.stem] = {"conf": str(file.absolute())}
    return variants


def _on_common_test_levels(records: dict[str, RunRecord | None]) -> dict[str, RunRecord | None]:
    """Give all runs on Procgen the same test levels, which none of them trains on. An entry that names its own keeps them."""
    on_procgen = {name: record for name, record in records.items() if record and record.task.unit == "level"}
    chosen = {
        name: record for name, record in on_procgen.items() if TEST_START not in record.hyperparams.get("evaluation", {})
    }
    # Whatever their games and modes, so that a sweep has one range.
    seen = [replace(levels, game=None) for record in on_procgen.values() for levels in record.trained_levels]
    records = dict(records)
    for name, record in chosen.items():
        common = Split.around(record.task.levels, seen).test
        own = record.split.test
        if common and own and common.start != own.start:
            evaluation = record.hyperparams.get("evaluation", {}) | {TEST_START: common.start}
            records[name] = record.changed(hyperparams=record.hyperparams | {"evaluation": evaluation})
    return records


def _read_setting(name: str, changes: dict[str, Any], folder: Path, presets: Presets) -> RunRecord | None:
    env, algo, conf, frames = (changes.pop(key, None) for key in _RUN_KEYS)
    if conf is not None and (folder / str(conf)).is_file():
        conf = (folder / str(conf)).absolute()
    try:
        spec = choose_spec(
            env if isinstance(env, list) else str(env or "fruitbot"),
            conf and str(conf),
            algo,
            None,
            frames,
            changes,
            presets=presets,
        )
        earlier_levels = _check_can_start(spec).earlier_levels
    except NeedsCodeError as error:
        warnings.warn(f"The setting {name} is not checked. {error}", stacklevel=2)
        return None
    except ValueError as error:
        raise ValueError(f"In the setting {name}: {error}") from error
    return spec.new_record().changed(earlier_levels=earlier_levels)


def _check_can_start(spec: RunSpec) -> RunRecord:
    """Build the run, as its own process will, and return its record. Building writes nothing."""
    with closing(Run(spec, RunOptions(device="cpu"))) as run:
        return run.record


def _followed_by(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Changes apply in order. Where both add to one list, both additions stand."""
    changes = {key: value for key, value in first.items() if key not in second}
    for key, value in second.items():
        if key.endswith("+") and key in first:
            value = [*as_list(first[key]), *as_list(value)]
        changes[key] = value
    return changes


def _changes(what: str, value: Any) -> dict[str, Any]:
    changes = _pairs(what, value)
    if blank := [key for key, item in changes.items() if item is Blank]:
        raise ValueError(f"{what} gives {blank[0]} no value. To remove it, write {blank[0]}: null")
    return without_blanks(changes)


def _combine(first: dict[str, Any], second: dict[str, Any], where: str) -> dict[str, Any]:
    setting_keys = [key for key in second if not key.endswith("+")]
    if replaced := [
        key for key in first if any(f"{key.removesuffix('+')}.".startswith(f"{other}.") for other in setting_keys)
    ]:
        raise ValueError(f"{replaced[0]} is set both {where}")
    return _followed_by(first, second)


def _label(key: str, value: Any) -> str:
    if key == "env" and isinstance(value, list):
        value = "+".join(map(str, value))
    return f"{key.rpartition('.')[2]}={value}"


def _folder_name(variant: str, point: dict[str, Any]) -> str:
    parts = [variant, *itertools.starmap(_label, point.items())]
    cleaned = [re.sub(r"[^\w.=+-]+", "_", part).strip("_.").replace("=_", "=") for part in parts]
    name = ",".join(filter(None, cleaned)) or "base"
    # The sweep's own files lie beside the settings' folders.
    if name.lower() == PRESETS_FILE or re.fullmatch(r"report.*\.(html|csv|tex|png|pdf|svg|gif)", name.lower()):
        name += "_runs"
    if len(name.encode()) > _MAX_NAME_LENGTH:
        raise ValueError(f"The folder name {name} is longer than {_MAX_NAME_LENGTH} bytes. Name the settings under variants")
    return name


def _pairs(what: str, value: Any) -> dict[str, Any]:
    value = None if value is Blank else value
    if not isinstance(value, dict | None):
        raise ValueError(f"{what} must be key: value pairs, not {value!r}")
    return {str(key): item for key, item in (value or {}).items()}


def _values(what: str, values: Any) -> list[Any]:
    values = without_blanks(values)
    if not isinstance(values, list) or not values or len(set(map(repr, values))) < len(values):
        raise ValueError(f"{what} must be a list of different values, such as [1, 2, 3], not {values!r}")
    return values
