"""Turning the user's own env into the ``task`` of an entry."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import rl_zoo3.import_envs  # noqa: F401  It registers the envs that the zoo's commands know.
from gymnasium.envs.registration import EnvSpec

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.common.lookup import as_list
from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.common.user_modules import describe_missing, import_named
from sb3_fruitbot.envs.atari.reference import score_ranges
from sb3_fruitbot.envs.atari.task import ALE_ENV, check_extra
from sb3_fruitbot.envs.ids import GAMES_BY_ID, NAMESPACE
from sb3_fruitbot.envs.procgen.games import GAMES

_TIME_LIMIT = "gymnasium.wrappers.TimeLimit"


def name_of_env(env: object) -> str:
    if isinstance(env, list | tuple) and env:
        return "+".join(check_choice("game", game, GAMES) for game in env)
    if isinstance(env, str):
        return str(env)
    if not callable(env):
        raise ValueError(
            "A run makes many envs, so it needs a game's name, a list of Procgen's games, "
            f"an env's class, or a function that makes one, and not {env!r}"
        )
    return str(getattr(getattr(env, "func", env), "__name__", type(env).__name__)).strip("<>")


def registered_spec(name: str) -> EnvSpec | None:
    """
    What another package or the user has registered under a name. The name of one of our games means that game here,
    whoever else has registered it. An Atari game's bare name stands for it without sticky actions, as the zoo plays it.
    """
    if name in GAMES_BY_ID:
        return None
    if name in gym.registry:
        return None if gym.registry[name].namespace == NAMESPACE else gym.registry[name]
    for spec in gym.registry.values():
        if spec.namespace == "ALE" and spec.name.lower() == name.lower():
            return replace(spec, kwargs=spec.kwargs | {"repeat_action_probability": 0.0})
    return None


def is_atari(spec: EnvSpec) -> bool:
    return _dotted(spec.entry_point) == ALE_ENV


def check_is_not_missing_atari(name: str) -> None:
    """Without ALE, its ids are unknown, which would read as a typing mistake."""
    game = re.sub(r"^ALE/|(NoFrameskip)?-v\d$", "", name).lower()
    if game in (rom.replace("_", "") for rom in score_ranges()):
        check_extra(name)


def without_module(name: str) -> str:
    """In Gymnasium's ``module:Id``, the module registers the id. Import it, and return the id."""
    module, colon, env_id = name.partition(":")
    if not colon or name.lower() in GAMES_BY_ID:
        return name
    check_may_run(f"the module in the id {name}")
    if not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"The env {name} must be written as module:Id, such as mygame:MyGame-v0")
    try:
        import_named(module)
    except ModuleNotFoundError as error:
        raise ValueError(f"Cannot import the module of {name}: {describe_missing(str(error.name))}") from error
    if env_id not in gym.registry:
        raise ValueError(f"The module {module} registers no env {env_id}")
    return env_id


def with_own_env(entry: dict[str, Any], env: Callable[..., Any] | EnvSpec) -> dict[str, Any]:
    """An id is stored as what it stands for, so that a later process need not have registered it."""
    if not isinstance(env, EnvSpec):
        return entry | {"task": env}
    spec = env
    wrappers: list[Any] = []
    if spec.max_episode_steps is not None:
        wrappers.append({_TIME_LIMIT: {"max_episode_steps": spec.max_episode_steps}})
    wrappers += [{_dotted(wrapper.entry_point): wrapper.kwargs or {}} for wrapper in spec.additional_wrappers]
    return entry | {
        "task": _dotted(spec.entry_point),
        "env_kwargs": {**spec.kwargs, **(entry.get("env_kwargs") or {})},
        "env_wrapper": [*wrappers, *as_list(entry.get("env_wrapper"))],
    }


def without_own_env(entry: dict[str, Any]) -> dict[str, Any]:
    """An earlier run's entry, ready for another id. An Atari game's handling needs the ``frameskip`` that it had."""
    options = entry.get("env_kwargs") or {}
    kept = {"frameskip": options["frameskip"]} if entry.get("task") == ALE_ENV and "frameskip" in options else {}
    wrappers = as_list(entry.get("env_wrapper"))
    if wrappers and isinstance(wrappers[0], dict) and _TIME_LIMIT in wrappers[0]:
        wrappers = wrappers[1:]
    return entry | {"task": None, "env_kwargs": kept, "env_wrapper": wrappers}


def _dotted(entry_point: Any) -> Any:
    """Gymnasium writes ``module:name``. A class of the script itself has no name that another process could import."""
    if not isinstance(entry_point, str):
        return entry_point
    if entry_point.startswith("__main__:"):
        return gym.envs.registration.load_env_creator(entry_point)
    return entry_point.replace(":", ".")
