"""Turning the user's own env into the ``task`` of an entry."""

from typing import Any

import gymnasium as gym
import rl_zoo3.import_envs  # noqa: F401  It registers the envs that the zoo's commands know.

from sb3_fruitbot.common.lookup import as_list
from sb3_fruitbot.envs.ids import GAMES_BY_ID, NAMESPACE


def name_of_env(env: object) -> str:
    if isinstance(env, str):
        return str(env)
    if not callable(env):
        raise ValueError(
            f"A run makes many envs, so it needs a game's name, an env's class, or a function that makes one, and not {env!r}"
        )
    return str(getattr(getattr(env, "func", env), "__name__", type(env).__name__)).strip("<>")


def is_registered_by_others(name: str) -> bool:
    """The name of one of our games means that game here, whoever else has registered it."""
    return name not in GAMES_BY_ID and name in gym.registry and gym.registry[name].namespace != NAMESPACE


def with_own_env(entry: dict[str, Any], env: Any) -> dict[str, Any]:
    """An id is stored as what it stands for, so that a later process need not have registered it."""
    if callable(env):
        return entry | {"task": env}
    spec = gym.spec(env)
    wrappers: list[Any] = []
    if spec.max_episode_steps is not None:
        wrappers.append({"gymnasium.wrappers.TimeLimit": {"max_episode_steps": spec.max_episode_steps}})
    wrappers += [{_dotted(wrapper.entry_point): wrapper.kwargs or {}} for wrapper in spec.additional_wrappers]
    return entry | {
        "task": _dotted(spec.entry_point),
        "env_kwargs": {**spec.kwargs, **(entry.get("env_kwargs") or {})},
        "env_wrapper": [*wrappers, *as_list(entry.get("env_wrapper"))],
    }


def _dotted(entry_point: Any) -> Any:
    """Gymnasium writes ``module:name``. A class of the script itself has no name that another process could import."""
    if not isinstance(entry_point, str):
        return entry_point
    if entry_point.startswith("__main__:"):
        return gym.envs.registration.load_env_creator(entry_point)
    return entry_point.replace(":", ".")
