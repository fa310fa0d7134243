"""Checking settings against the signature of the class or function that is to take them."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from sb3_fruitbot.common.checks import check_keys, describe_invalid
from sb3_fruitbot.common.lookup import dotted_path

#: These packages' annotations can be relied on to allow every value that works.
_TYPED_PACKAGES = ("sb3_fruitbot.", "stable_baselines3.", "sb3_contrib.")


def parameters_of(target: Callable[..., object]) -> tuple[dict[str, inspect.Parameter], bool]:
    """The parameters by name, following ``**kwargs`` up a class's bases, and whether any other name is taken too."""
    found: dict[str, inspect.Parameter] = {}
    takes_any = False
    for parameters in _parameter_lists(target):
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                found.setdefault(parameter.name, parameter)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        if not takes_any:
            break
    return found, takes_any


def _parameter_lists(target: Callable[..., object]) -> Iterator[list[inspect.Parameter]]:
    """Those of a function, or those after ``self`` of each constructor of a class, its own first."""
    if not isinstance(target, type):
        yield list(inspect.signature(target).parameters.values())
        return
    for base in target.__mro__:
        if base is not object and "__init__" in vars(base):
            yield list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]


def check_arguments(
    what: str, target: Callable[..., object], given: Mapping[str, Any], supplied: Collection[str] = ()
) -> dict[str, Any]:
    """
    Return ``given``, with text such as ``"false"`` turned into the type that ``target`` asks for.

    :param what: What an error calls a key of ``given``
    :param supplied: Parameters that are not the user's to give
    """
    parameters, takes_any = parameters_of(target)
    if not takes_any:
        check_keys(what, given, [name for name in parameters if name not in supplied])
    is_strict = dotted_path(target).startswith(_TYPED_PACKAGES)
    checked = dict(given)
    for key, value in given.items():
        if key in parameters:
            checked[key] = _convert(parameters[key], value, is_strict)
    return checked


def _convert(parameter: inspect.Parameter, value: object, is_strict: bool) -> object:
    """:param is_strict: Refuse a value that does not fit the parameter's annotation"""
    is_annotated = parameter.annotation is not parameter.empty
    annotation = parameter.annotation
    if not is_annotated:
        annotation = type(parameter.default)
    # Classes may go by name, and whoever looks them up checks them.
    if "type[" in str(annotation) or isinstance(annotation, str):
        return value
    try:
        converted = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except PydanticUserError:
        return value
    except ValidationError as error:
        if is_strict and is_annotated and value is not None:
            raise ValueError(describe_invalid(error, parameter.name)) from error
        return value
    if not _was_typed_otherwise(value, converted):
        return value
    if isinstance(converted, tuple):
        return list(converted)
    return converted


def _was_typed_otherwise(value: object, converted: object) -> bool:
    """Whether it was text that stands for something else, or a whole number such as ``1e6``. All else stays as it is."""
    if isinstance(converted, str):
        return False
    if isinstance(value, float):
        return type(converted) is int
    if isinstance(value, list):
        return any(isinstance(item, str) for item in value)
    return isinstance(value, str)
