"""From a game, a preset and changes to it, to a :class:`RunSpec`. Python, the zoo and sweeps all come through here."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.checks import UnknownKeyError, check_choice
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.settings.checks import check_run
from sb3_fruitbot.settings.overrides import override
from sb3_fruitbot.settings.own_envs import is_registered_by_others, name_of_env, with_own_env
from sb3_fruitbot.settings.presets import Presets, entry_keys
from sb3_fruitbot.settings.python_text import DICT_KEYS, read_as_data
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.objects import as_data, check_available, find_unavailable
from sb3_fruitbot.storage.record import RunRecord

_POLICY_KEYS = ("policy", "policy_kwargs")
#: The name of a game, of an entry or of a registered env, or what makes a Gymnasium env.
EnvChoice = str | Callable[..., gym.Env[Any, Any]]
PresetChoice = str | Path | dict[str, Any] | None


def choose_spec(
    env: EnvChoice,
    preset: PresetChoice = None,
    algo: str | type[BaseAlgorithm] | None = None,
    seed: int | None = None,
    frames: float | str | None = None,
    overrides: Mapping[str, Any] | None = None,
    resumed: ModelFile | None = None,
    presets: Presets | None = None,
) -> RunSpec:
    """
    The first arguments are those of :func:`sb3_fruitbot.train`.

    :param resumed: A model to go on training, which keeps its policy
    :param presets: By default, the shipped ones
    """
    overrides = dict(overrides or {})
    if frames is not None and "n_timesteps" in overrides:
        raise ValueError("Give the budget as frames or as n_timesteps, not as both")
    start_model = None
    if resumed is None and overrides.get("fine_tune"):
        start_model = ModelFile.open(overrides["fine_tune"], for_training=True)
    earlier = _settings_of(resumed or start_model)
    if not algo and earlier:
        algo = earlier.algo
    algo, algorithm = _choose_algorithm(algo or "ppo")
    game, method, entry = _choose_entry(env, preset, algo, earlier, presets or Presets())
    entry = _with_dicts_as_data(entry) | algorithm
    absent = [path for path, value in overrides.items() if not override(entry, path, value)]
    if resumed and earlier:
        entry = _with_policy_of(earlier, entry)
    check_available(entry)
    spec = RunSpec.parse(game, algo, seed, entry)
    for path in absent:
        _check_could_be_set(spec, path)
    if frames is not None:
        spec = spec.with_frames(frames)
    check_run(spec)
    return replace(spec, method=method, start_model=start_model)


def _settings_of(model: ModelFile | None) -> RunRecord | None:
    """A model from the user's own code records its env, and no other settings."""
    if model is None or model.settings is None or not model.settings.algo:
        return None
    run = model.settings
    if not model.origin.is_trusted:
        # Text in Python and a game's own options can be code too. Later, they cannot be told from the user's own settings.
        available = {key: value for key, value in run.hyperparams.items() if not find_unavailable(value)}
        with model.origin.using():
            RunSpec.parse(run.game, run.algo, None, available).task.interface  # noqa: B018
    return run


def _choose_algorithm(algo: str | type[BaseAlgorithm]) -> tuple[str, dict[str, Any]]:
    """The zoo's name for it, and the setting that names a subclass."""
    if isinstance(algo, str) and "." not in algo:
        return check_choice("algo", algo, ALGOS), {}
    found = resolve("algo", algo)
    for base in getattr(found, "__mro__", ()):
        if names := [name for name, known in ALGOS.items() if known is base]:
            if base is found:
                return names[0], {}
            return names[0], {"algorithm": algo}
    raise ValueError(f"The algo {algo} must be a subclass of one of the zoo's: {', '.join(ALGOS)}")


def _choose_entry(
    env: EnvChoice, preset: PresetChoice, algo: str, earlier: RunRecord | None, presets: Presets
) -> tuple[str, str | None, dict[str, Any]]:
    """The game, the name of its preset or file, and its entry."""
    name = name_of_env(env)
    is_own = callable(env) or is_registered_by_others(name)
    game, names = name, [name]
    implied_options: dict[str, Any] = {}
    if not is_own:
        game, implied_options = GAMES_BY_ID.get(name) or GAMES_BY_ID.get(name.lower()) or (name, {})
        names = list(dict.fromkeys([name, name.removeprefix("procgen:"), *entry_keys(game)]))

    if isinstance(preset, dict):
        method, entry = None, presets.extended(preset, names)
    elif preset is None and earlier:
        method, entry = earlier.method, deepcopy(earlier.hyperparams)
    elif preset is None and is_own and algo == "ppo":
        method, entry = presets.read_entry("general", algo, "default")
    else:
        if preset is None:
            _check_is_built_in(game)
        source, entry = presets.read_entry(None if preset is None else str(preset), algo, *names)
        method = Path(source).stem

    if earlier and earlier.game == game and earlier.hyperparams.get("task") and not (is_own or entry.get("task")):
        entry["task"] = earlier.hyperparams["task"]
    if callable(env) or (is_own and not entry.get("task")):
        entry = with_own_env(_with_dicts_as_data(entry), env)
    if not entry.get("task"):
        _check_is_built_in(game)
    if implied_options and isinstance(options := read_as_data(entry.get("env_kwargs") or {}), dict):
        entry["env_kwargs"] = implied_options | options
    return game, method, entry


def _check_is_built_in(game: str) -> None:
    check_choice("env", game, dict.fromkeys(name for name, _ in GAMES_BY_ID.values()))


def _with_dicts_as_data(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {**entry, **{key: read_as_data(entry[key]) for key in entry.keys() & DICT_KEYS}}


def _with_policy_of(record: RunRecord, entry: dict[str, Any]) -> dict[str, Any]:
    def policy_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {key: settings[key] for key in _POLICY_KEYS if settings.get(key)}

    kept = policy_settings(_with_dicts_as_data(record.hyperparams))
    if as_data(kept)[0] != as_data(policy_settings(entry))[0]:
        print(f"The model keeps the policy that it was made with: {as_data(kept)[0]}")
    return {key: value for key, value in entry.items() if key not in _POLICY_KEYS} | kept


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
