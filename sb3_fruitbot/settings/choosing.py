"""From a game, a preset and changes to it, to a :class:`RunSpec`. Python, the zoo and sweeps all come through here."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.checks import UnknownKeyError, check_choice
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.envs.atari.task import ALE_ENV, ATARI_KEY
from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.envs.procgen.games import ALL_GAMES, ALL_GAMES_KEY, games_named, names_several_games
from sb3_fruitbot.envs.procgen.many_games import HELD_OUT_OPTION
from sb3_fruitbot.settings.checks import check_run
from sb3_fruitbot.settings.overrides import override
from sb3_fruitbot.settings.own_envs import (
    check_is_not_missing_atari,
    is_atari,
    name_of_env,
    registered_spec,
    with_own_env,
    without_module,
    without_own_env,
)
from sb3_fruitbot.settings.presets import Presets, entry_keys
from sb3_fruitbot.settings.python_text import DICT_KEYS, read_as_data
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.objects import as_data, check_available, find_unavailable
from sb3_fruitbot.storage.record import RunRecord

_POLICY_KEYS = ("policy", "policy_kwargs")
#: The name of a game, of an entry or of a registered env, a list of Procgen's games, or what makes a Gymnasium env.
EnvChoice = str | Sequence[str] | Callable[..., gym.Env[Any, Any]]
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
    # The name of a stored model's game comes from its file, and must not choose a module to import.
    is_stored_name = resumed is not None and resumed.info.run is not None and resumed.info.run.game == env
    if isinstance(env, str) and not is_stored_name:
        env = without_module(env)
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


class _Named(NamedTuple):
    """
    What the ``env`` that a user gives stands for.

    :param keys: Under which a preset may have its entry. The first that it has counts.
    :param options: Those that its id implies
    :param own_env: What makes it, unless it is one of our games or an entry's ``task``
    """

    game: str
    keys: list[str]
    options: dict[str, Any]
    own_env: Callable[..., Any] | EnvSpec | None

    @classmethod
    def of(cls, env: EnvChoice) -> "_Named":
        name = name_of_env(env)
        own_env = env if callable(env) else registered_spec(name)
        if own_env is None and names_several_games(name):
            game = ALL_GAMES if name.lower() == ALL_GAMES else "+".join(games_named(name))
            return cls(game, [name, *entry_keys(game)], {}, None)
        if own_env is None:
            game, options = GAMES_BY_ID.get(name) or GAMES_BY_ID.get(name.lower()) or (name, {})
            return cls(game, list(dict.fromkeys([name, name.removeprefix("procgen:"), *entry_keys(game)])), options, None)
        if isinstance(own_env, EnvSpec) and is_atari(own_env):
            return cls(name if name in gym.registry else own_env.name, [name, ATARI_KEY], {}, own_env)
        return cls(name, [name], {}, own_env)

    def suits_entry_of(self, earlier: RunRecord) -> bool:
        """Whether it is the earlier run's game, or another of that kind."""
        task = earlier.hyperparams.get("task")
        if earlier.game == self.game:
            return True
        if self.own_env is None:
            return not task and ALL_GAMES_KEY in self.keys and ALL_GAMES_KEY in entry_keys(earlier.game)
        return bool(task) and (task == ALE_ENV) == (ATARI_KEY in self.keys)


def _choose_entry(
    env: EnvChoice, preset: PresetChoice, algo: str, earlier: RunRecord | None, presets: Presets
) -> tuple[str, str | None, dict[str, Any]]:
    """The game, the name of its preset or file, and its entry."""
    named = _Named.of(env)
    method, entry = _read_entry(named, preset, algo, earlier, presets)
    if earlier and earlier.game == named.game and earlier.hyperparams.get("task") and not (named.own_env or entry.get("task")):
        entry["task"] = earlier.hyperparams["task"]
    if named.own_env is not None and (callable(env) or not entry.get("task")):
        entry = with_own_env(_with_dicts_as_data(entry), named.own_env)
    if not entry.get("task"):
        _check_is_built_in(named.game)
    if named.options and isinstance(options := read_as_data(entry.get("env_kwargs") or {}), dict):
        entry["env_kwargs"] = named.options | options
    return named.game, method, entry


def _read_entry(
    named: _Named, preset: PresetChoice, algo: str, earlier: RunRecord | None, presets: Presets
) -> tuple[str | None, dict[str, Any]]:
    if isinstance(preset, dict):
        return None, presets.extended(preset, named.keys)
    if preset is not None:
        source, entry = presets.read_entry(str(preset), algo, *named.keys)
        return Path(source).stem, entry
    if earlier and named.suits_entry_of(earlier):
        entry = deepcopy(earlier.hyperparams)
        if isinstance(named.own_env, EnvSpec) and earlier.game != named.game:
            entry = without_own_env(entry)
        elif earlier.game != named.game and named.own_env is None:
            # Which games are held out is each run's own choice.
            (entry.get("env_kwargs") or {}).pop(HELD_OUT_OPTION, None)
        return earlier.method, entry

    if named.own_env is None:
        _check_is_built_in(named.game)
    source, entry = presets.read_entry("general" if named.own_env and algo == "ppo" else None, algo, *named.keys)
    if earlier:
        # The model's wrappers and options are for another kind of game, so it brings only its network.
        entry = {key: value for key, value in entry.items() if key not in _POLICY_KEYS} | _policy_settings(earlier.hyperparams)
    return Path(source).stem, entry


def _check_is_built_in(game: str) -> None:
    if names_several_games(game):
        return
    check_is_not_missing_atari(game)
    check_choice("env", game, dict.fromkeys(name for name, _ in GAMES_BY_ID.values()))


def _with_dicts_as_data(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {**entry, **{key: read_as_data(entry[key]) for key in entry.keys() & DICT_KEYS}}


def _policy_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    settings = _with_dicts_as_data(settings)
    return {key: settings[key] for key in _POLICY_KEYS if settings.get(key)}


def _with_policy_of(record: RunRecord, entry: dict[str, Any]) -> dict[str, Any]:
    kept = _policy_settings(record.hyperparams)
    if as_data(kept)[0] != as_data(_policy_settings(entry))[0]:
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
