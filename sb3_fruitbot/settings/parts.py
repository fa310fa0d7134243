"""Checking the arguments of an entry's policy and of its listed parts, before any is made."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch as th
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.common.lookup import Part, parse_parts, resolve
from sb3_fruitbot.evaluation.players import Player
from sb3_fruitbot.networks import EXTRACTORS
from sb3_fruitbot.networks.muon import OPTIMIZERS
from sb3_fruitbot.networks.value_heads import VALUE_HEADS
from sb3_fruitbot.ppo.objectives import Objective
from sb3_fruitbot.settings import python_text
from sb3_fruitbot.settings.arguments import check_arguments, parameters_of

#: The keys of ``policy_kwargs`` that take a class, and the short names of each one's classes.
NAMED_CLASSES: dict[str, Mapping[str, Any]] = {
    "features_extractor_class": EXTRACTORS,
    "optimizer_class": OPTIMIZERS,
    "activation_fn": {"relu": th.nn.ReLU, "tanh": th.nn.Tanh},
}
#: The lists that take instances too. A wrapper is made around each env, so it cannot be one.
_INSTANCE_BASES: dict[str, type] = {"objectives": Objective, "callback": BaseCallback, "player": Player}


def read_policy_kwargs(given: dict[str, Any] | str | None) -> dict[str, Any]:
    """A copy of an entry's ``policy_kwargs``, which may be text in Python."""
    if isinstance(given, str):
        return python_text.evaluate("policy_kwargs", given)
    return dict(given or {})


def check_policy_kwargs(policy: Any, given: dict[str, Any] | str | None) -> dict[str, Any] | None:
    """The checked arguments, or ``None`` for text that must stay text until the policy is made."""
    from_algorithm = ("observation_space", "action_space", "lr_schedule")
    kwargs = check_arguments("policy_kwargs key", policy, read_policy_kwargs(given), from_algorithm)
    for part, first_argument in (("features_extractor", "observation_space"), ("optimizer", "params")):
        class_key, kwargs_key = f"{part}_class", f"{part}_kwargs"
        default = getattr(parameters_of(policy)[0].get(class_key), "default", None)
        if name := kwargs.get(class_key, default):
            found = resolve(class_key.replace("_", " "), name, NAMED_CLASSES[class_key])
            if kwargs.get(kwargs_key):
                kwargs[kwargs_key] = check_arguments(f"{kwargs_key} key", found, kwargs[kwargs_key], [first_argument])
    if kwargs.get("value_head_kwargs"):
        head = resolve("value_head", kwargs.get("value_head") or policy.default_value_head, VALUE_HEADS)
        supplied = ("latent_dim", "n_components", "layer") if head in VALUE_HEADS.values() else ()
        kwargs["value_head_kwargs"] = check_arguments("value_head_kwargs key", head, kwargs["value_head_kwargs"], supplied)
    if objectives := check_parts("objectives", kwargs.get("objectives")):
        kwargs["objectives"] = objectives
    if isinstance(given, str):
        return None
    return kwargs


def check_parts(kind: str, given: object) -> list[Any] | None:
    """The parts with their arguments converted, or ``None`` if they are right as they stand."""
    parts = parse_parts(kind, given)
    checked = [_checked_arguments(part) for part in parts]
    # 1 equals 1.0 and True, so the text is compared.
    if repr(checked) == repr([part.kwargs for part in parts]):
        return None
    items = []
    for part, kwargs in zip(parts, checked, strict=True):
        if part.is_instance:
            items.append(part.name)
        else:
            items.append({part.name: kwargs})
    return items


def _checked_arguments(part: Part) -> dict[str, Any]:
    kind, name, found = part.kind, part.short_name, part.load()
    if part.is_instance:
        if not (kind in _INSTANCE_BASES and part.is_a(_INSTANCE_BASES[kind])):
            raise ValueError(f"{kind} cannot take an instance of {name}. Give a class, as in {{{name}: {{its arguments}}}}")
        if part.kwargs:
            raise ValueError(f"The {name} under {kind} is already made, so it takes no arguments")
        return {}
    if kind == "env_wrapper" and isinstance(found, type) and hasattr(found, "step_wait"):
        raise ValueError(f"{name} wraps a whole batch, so list it under vec_env_wrapper")
    if kind == "player" and not part.is_a(Player):
        raise ValueError(f"The player {name} must be a subclass of sb3_fruitbot.Player")
    if kind == "objectives" and not isinstance(found, type):
        # The weight of a function is for the objective that calls it.
        own = {key: value for key, value in part.kwargs.items() if key != "weight"}
        return part.kwargs | check_arguments(f"argument of {name}", found, own)
    kwargs = check_arguments(f"argument of {name}", found, part.kwargs)
    env_argument = [None] if kind.endswith("wrapper") else []
    try:
        inspect.signature(found).bind(*env_argument, **kwargs)
    except TypeError as error:
        raise ValueError(f"{name} under {kind}: {error}") from error
    return kwargs
