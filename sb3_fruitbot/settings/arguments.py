"""Checking settings against the signature of the class or function that is to take them."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from sb3_fruitbot.common.checks import check_keys, describe_invalid
from sb3_fruitbot.common.lookup import dotted_path

#: These packages' annotations can be relied on to allow every value that works.
_TYPED_PACKAGES = ("sb3_fruitbot.", "stable_baselines3.", "sb3_contrib.")


def parameters_of(target: Any) -> tuple[dict[str, inspect.Parameter], bool]:
    """The parameters by name, following ``**kwargs`` up a class's bases, and whether any other name is taken too."""
    bases = target.__mro__[:-1] if isinstance(target, type) else ()
    found: dict[str, inspect.Parameter] = {}
    is_open = False
    for function in [vars(base)["__init__"] for base in bases if "__init__" in vars(base)] if bases else [target]:
        parameters = list(inspect.signature(function).parameters.values())[bool(bases) :]
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        found.update({each.name: each for each in named if each.name not in found})
        if not (is_open := any(each.kind is each.VAR_KEYWORD for each in parameters)):
            break
    return found, is_open


def check_arguments(what: str, target: Any, given: Mapping[str, Any], supplied: Collection[str] = ()) -> dict[str, Any]:
    """
    Return ``given``, with text such as ``"false"`` turned into the type that ``target`` asks for.

    :param supplied: Parameters that are not the user's to give
    """
    parameters, is_open = parameters_of(target)
    if not is_open:
        check_keys(what, given, [name for name in parameters if name not in supplied])
    is_strict = dotted_path(target).startswith(_TYPED_PACKAGES)
    return {key: _convert(parameters[key], value, is_strict) if key in parameters else value for key, value in given.items()}


def _convert(parameter: inspect.Parameter, value: Any, is_strict: bool) -> Any:
    annotation = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    # Classes may go by name, and whoever looks them up checks them.
    if "type[" in str(annotation) or isinstance(annotation, str):
        return value
    try:
        converted = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except PydanticUserError:
        return value
    except ValidationError as error:
        if is_strict and parameter.annotation is not parameter.empty and value is not None:
            raise ValueError(describe_invalid(error, parameter.name)) from error
        return value
    items = value if isinstance(value, list) else [value]
    is_whole_float = isinstance(value, float) and type(converted) is int
    if not (is_whole_float or any(isinstance(item, str) for item in items)) or isinstance(converted, str):
        return value
    return list(converted) if isinstance(converted, tuple) else converted
