"""Checking a zoo entry before any work starts."""

import inspect
import math
from contextlib import suppress
from typing import Any

import psutil
import torch as th
from gymnasium import spaces
from rl_zoo3.utils import ALGOS
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.games.setup import Setup, make_setup
from sb3_fruitbot.networks import EXTRACTORS, RobotCenteredCNN, resolve_extractor
from sb3_fruitbot.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.procgen.levels import N_HELD_OUT_LEVELS
from sb3_fruitbot.procgen.setup import parse_parts
from sb3_fruitbot.procgen.vec_env import MAX_ENVS
from sb3_fruitbot.training.optimizers import resolve_optimizer
from sb3_fruitbot.training.policy_base import ProcgenPolicyBase
from sb3_fruitbot.validation import check_integer, check_keys, check_number, resolve_class

#: The keys of an entry that are not arguments of the algorithm. All but ``evaluation`` are the zoo's own.
ZOO_KEYS = (
    "n_envs",
    "n_timesteps",
    "normalize",
    "frame_stack",
    "env_kwargs",
    "env_wrapper",
    "vec_env_wrapper",
    "callback",
    "evaluation",
)
_SET_BY_FLAGS = ("self", "env", "seed", "verbose", "device", "tensorboard_log", "_init_setup_model")
_INTEGER_RANGES = {
    "n_envs": (1, MAX_ENVS),
    "frame_stack": (1, 16),
    **dict.fromkeys(("n_timesteps", "n_steps", "n_epochs", "stats_window_size"), (1, math.inf)),
    **dict.fromkeys(("buffer_size", "target_update_interval"), (1, math.inf)),
    "learning_starts": (0, math.inf),
    "batch_size": (2, math.inf),
}
_NUMBER_RANGES = {
    **dict.fromkeys(
        ("gamma", "gae_lambda", "tau", "exploration_fraction", "exploration_initial_eps", "exploration_final_eps"), (0, 1)
    ),
    **dict.fromkeys(("learning_rate", "clip_range", "clip_range_vf", "vf_coef", "max_grad_norm", "target_kl"), (0, math.inf)),
    "ent_coef": (-math.inf, math.inf),
}
_MAY_BE_LINEAR = ("learning_rate", "clip_range", "clip_range_vf")
_MAY_BE_NULL = ("clip_range_vf", "target_kl", "frame_stack")


def check_entry(entry: dict[str, Any], algo: str, game: str, env_kwargs: dict[str, Any]) -> dict[str, Any]:
    """
    Return the entry with its numbers in their proper types, or raise a ``ValueError`` that names what is wrong.

    :param env_kwargs: From the command line; they are merged into the entry's own
    """
    algorithm_keys = [name for name in inspect.signature(ALGOS[algo].__init__).parameters if name not in _SET_BY_FLAGS]
    check_keys("hyperparameter", entry, [*algorithm_keys, *ZOO_KEYS])
    for key in ("policy", "n_timesteps"):
        if key not in entry:
            raise ValueError(f"The {game} entry needs the key {key}")
    entry = {key: _check_value(key, value) for key, value in entry.items() if value is not None or key not in _MAY_BE_NULL}
    entry["env_kwargs"] = {**_evaluate("env_kwargs", entry.get("env_kwargs") or {}), **env_kwargs}
    if "normalize" in entry:
        entry["normalize"] = _check_normalize(entry["normalize"])
    if "evaluation" in entry:
        entry["evaluation"] = _check_evaluation(_evaluate("evaluation", entry["evaluation"] or {}))
    for callback, kwargs in parse_parts("callback", entry.get("callback")):
        # Ours check their arguments when they are made, which has no other effect.
        if callback.__module__.startswith("sb3_fruitbot."):
            callback(**kwargs)
    setup = make_setup(game, entry)
    # Spelt out in full, equal settings compare equal however they were typed.
    entry["env_kwargs"] = {
        key: value for key, value in setup.config.to_kwargs().items() if key != "game" and value is not None
    }
    policy, policy_kwargs = resolve_policy(entry, algo)
    if issubclass(policy, PlannerPolicyBase):
        _check_robot_is_visible("The planner", setup)
    elif resolve_extractor(policy_kwargs.get("features_extractor_class", "flatten")) is RobotCenteredCNN:
        _check_robot_is_visible("robot_centered_cnn", setup)
    return entry


def resolve_policy(entry: dict[str, Any], algo: str) -> tuple[type[BasePolicy], dict[str, Any]]:
    """The entry's policy class and its keyword arguments, with names replaced where that class needs objects."""
    recurrent_names = ALGOS["ppo_lstm"].policy_aliases
    policy = resolve_class("policy", entry["policy"], {**recurrent_names, **ALGOS[algo].policy_aliases})
    if issubclass(policy, RecurrentActorCriticPolicy) != (algo == "ppo_lstm"):
        raise ValueError(
            f"The policy {entry['policy']} does not suit --algo {algo}: LSTM policies, and only those, need --algo ppo_lstm"
        )

    kwargs = dict(_evaluate("policy_kwargs", entry.get("policy_kwargs") or {}))
    check_keys("policy_kwargs key", kwargs, _constructor_keys(policy))
    extractor = resolve_extractor(kwargs.get("features_extractor_class", "impala_cnn"))
    optimizer = resolve_optimizer(kwargs.get("optimizer_class", "adam"))
    for prefix, cls in (("features_extractor", extractor), ("optimizer", optimizer)):
        is_named = f"{prefix}_class" in kwargs
        if is_named or issubclass(policy, ProcgenPolicyBase):
            check_keys(f"{prefix}_kwargs key", kwargs.get(f"{prefix}_kwargs") or {}, _constructor_keys(cls))
        if is_named and not issubclass(policy, ProcgenPolicyBase):
            kwargs[f"{prefix}_class"] = cls
    if "activation_fn" in kwargs:
        activations = {"relu": th.nn.ReLU, "tanh": th.nn.Tanh}
        kwargs["activation_fn"] = resolve_class("activation_fn", kwargs["activation_fn"], activations)
    return policy, kwargs


def check_buffer_fits(observation_space: spaces.Space[Any], n_samples: int, is_replay: bool) -> None:
    parts = observation_space.values() if isinstance(observation_space, spaces.Dict) else [observation_space]
    # SB3 copies the frames once when it flattens a rollout, and a replay buffer holds each one's successor.
    needed = 2 * n_samples * sum(part.sample().nbytes for part in parts)
    if needed > (memory := psutil.virtual_memory().total):
        name, keys = ("replay buffer", "buffer_size") if is_replay else ("rollout", "n_envs or n_steps")
        raise ValueError(
            f"A {name} of {n_samples:,} steps needs {needed / 2**30:,.1f} GiB of memory, and this machine has "
            f"{memory / 2**30:,.1f} GiB. Lower {keys}"
        )


def _check_value(key: str, value: Any) -> Any:
    if key in _MAY_BE_LINEAR and isinstance(value, str) and value.startswith("lin_"):
        check_number(key, _as_number(value.removeprefix("lin_")), *_NUMBER_RANGES[key])
        return f"lin_{float(value.removeprefix('lin_'))}"
    if key in _INTEGER_RANGES:
        return check_integer(key, _as_number(value), *_INTEGER_RANGES[key])
    if key in _NUMBER_RANGES:
        return check_number(key, _as_number(value), *_NUMBER_RANGES[key])
    return value


def _as_number(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


def _evaluate(key: str, value: Any) -> dict[str, Any]:
    """The zoo lets a dict be written as Python source, and evaluates it with ``nn`` and ``th`` in scope."""
    if isinstance(value, str):
        try:
            value = eval(value, {"nn": th.nn, "th": th, **{cls.__name__: cls for cls in EXTRACTORS.values()}})
        except (SyntaxError, NameError, AttributeError) as error:
            raise ValueError(f"Cannot evaluate {key}: {error}") from error
    if not isinstance(value, dict):
        raise ValueError(f"{key} must be key: value pairs, not {value!r}")
    return value


def _check_normalize(value: Any) -> dict[str, Any] | bool:
    if not value:
        return False
    options = {} if value is True else _evaluate("normalize", value)
    check_keys("normalize key", options, ("norm_obs", "norm_reward", "clip_obs", "clip_reward", "gamma", "epsilon"))
    if options.get("norm_obs", True):
        raise ValueError(
            "Observations are not normalised: the policy already scales pixels, and a model file holds no statistics of them. "
            "To normalise rewards alone, write normalize: {norm_obs: false}"
        )
    return options


def _check_evaluation(options: dict[str, Any]) -> dict[str, Any]:
    ranges = {"every": (0, math.inf), **dict.fromkeys(("validation_episodes", "test_episodes"), (1, N_HELD_OUT_LEVELS))}
    check_keys("evaluation key", options, [*ranges, "target_return"])
    return {
        key: check_integer(key, _as_number(value), *ranges[key]) if key in ranges else check_number(key, _as_number(value))
        for key, value in options.items()
        if value is not None
    }


def _check_robot_is_visible(finder: str, setup: Setup) -> None:
    options = setup.config.to_kwargs()
    if setup.config.game != "fruitbot" or options.get("use_monochrome_assets") or options.get("use_generated_assets"):
        raise ValueError(f"{finder} finds FruitBot's robot by its usual colour. Use column_cnn, as -conf general does")


def _constructor_keys(cls: type) -> list[str]:
    """Names that the constructor takes, following ``**kwargs`` up the base classes."""
    keys: list[str] = []
    for base in cls.__mro__[:-1]:
        if "__init__" in vars(base):
            parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            keys += [
                parameter.name
                for parameter in parameters
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            ]
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
                break
    return list(dict.fromkeys(keys))
