"""From a game, a preset and changes to it, to a :class:`RunSpec`. Python, the zoo and sweeps all come through here."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_zoo3.utils import ALGOS

from sb3_fruitbot.experiments.checks import check_run
from sb3_fruitbot.experiments.overrides import override
from sb3_fruitbot.experiments.presets import read_entry
from sb3_fruitbot.experiments.python_text import read_as_data
from sb3_fruitbot.experiments.spec import DICT_KEYS, RunSpec
from sb3_fruitbot.lookup import resolve
from sb3_fruitbot.storage.models import ModelInfo, find_model, search_beside
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.tasks.ids import GAMES_BY_ID
from sb3_fruitbot.validation import UnknownKeyError, check_choice

_POLICY_KEYS = ("policy", "policy_kwargs")


def choose_spec(
    env: str,
    preset: str | Path | dict[str, Any] | None = None,
    algo: Any = None,
    seed: int | None = None,
    frames: Any = None,
    overrides: Mapping[str, Any] | None = None,
    resumed: RunRecord | None = None,
) -> RunSpec:
    """
    The arguments are those of :func:`sb3_fruitbot.train`.

    :param resumed: The record of a model to go on training, which keeps its policy
    """
    overrides = dict(overrides or {})
    if frames is not None and "n_timesteps" in overrides:
        raise ValueError("Give the budget as frames or as n_timesteps, not as both")
    earlier = resumed or (overrides.get("fine_tune") and _record_of(overrides["fine_tune"]))
    # A model from the user's own code records its env, and no other settings.
    earlier = earlier if earlier and earlier.algo else None
    algo, algorithm = _choose_algorithm(algo or (earlier.algo if earlier else "ppo"))
    game, method, entry = _choose_entry(env, preset, algo, earlier)
    entry = {key: read_as_data(value) if key in DICT_KEYS else value for key, value in entry.items()} | algorithm
    absent = [path for path, value in overrides.items() if not override(entry, path, value)]
    if resumed and earlier:
        entry = _with_policy_of(earlier, entry)
    spec = RunSpec.parse(game, algo, seed, entry)
    for path in absent:
        _check_could_be_set(spec, path)
    spec = spec if frames is None else spec.with_frames(frames)
    check_run(spec)
    return replace(spec, method=method)


def _record_of(model: str) -> RunRecord | None:
    search_beside(path := find_model(model))
    return ModelInfo.read(path).run


def _choose_algorithm(algo: Any) -> tuple[str, dict[str, Any]]:
    """The zoo's name for it, and the setting that names a subclass."""
    if isinstance(algo, str) and "." not in algo:
        return check_choice("algo", algo, ALGOS), {}
    found = resolve("algo", algo)
    for base in getattr(found, "__mro__", ()):
        if names := [name for name, known in ALGOS.items() if known is base]:
            return names[0], {} if base is found else {"algorithm": algo}
    raise ValueError(f"The algo {algo} must be a subclass of one of the zoo's: {', '.join(ALGOS)}")


def _choose_entry(env: str, preset: Any, algo: str, earlier: RunRecord | None) -> tuple[str, str | None, dict[str, Any]]:
    """The game, the name of its preset or file, and its entry."""
    game, implied_options = GAMES_BY_ID.get(env) or GAMES_BY_ID.get(env.lower()) or (env, {})
    if isinstance(preset, dict):
        method, entry = None, deepcopy(preset)
    elif preset is None and earlier:
        method, entry = earlier.method, deepcopy(earlier.hyperparams)
    else:
        if preset is None:
            _check_is_built_in(game)
        source, entry = read_entry(preset and str(preset), algo, *dict.fromkeys([env, env.removeprefix("procgen:"), game]))
        method = Path(source).stem
    if not entry.get("task"):
        _check_is_built_in(game)
    if implied_options and isinstance(options := read_as_data(entry.get("env_kwargs") or {}), dict):
        entry["env_kwargs"] = implied_options | options
    return game, method, entry


def _check_is_built_in(game: str) -> None:
    check_choice("env", game, dict.fromkeys(name for name, _ in GAMES_BY_ID.values()))


def _with_policy_of(record: RunRecord, entry: dict[str, Any]) -> dict[str, Any]:
    kept = {
        key: read_as_data(value) if key in DICT_KEYS else value
        for key, value in record.hyperparams.items()
        if key in _POLICY_KEYS
    }
    if any((entry.get(key) or None) != (kept.get(key) or None) for key in _POLICY_KEYS):
        print(f"The model keeps the policy that it was made with: {kept}")
    return {**{key: value for key, value in entry.items() if key not in _POLICY_KEYS}, **kept}


def _check_could_be_set(spec: RunSpec, path: str) -> None:
    """Removing a key that is not there is harmless, unless its name is a mistake."""
    override(entry := spec.hyperparams, path, False)
    try:
        with suppress(TypeError):
            RunSpec.parse(spec.game, spec.algo, None, entry).task.interface  # noqa: B018
    except UnknownKeyError:
        raise
    except ValueError:
        pass
