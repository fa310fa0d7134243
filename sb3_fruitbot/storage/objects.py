"""
Settings that hold classes, functions or instances, as JSON. Each object is replaced by a name, and pickled under that name.

So a class from a notebook or a Python config, which no later process could import, still reaches that process.
"""

import base64
import functools
import os
import warnings
from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np

from sb3_fruitbot.common.lookup import check_may_run, describe_missing, dotted_path, map_settings, search_beside_source

_PLAIN = (str, int, float, bool, type(None))


def as_data(settings: Any) -> tuple[Any, dict[str, Any]]:
    """The settings as plain data, and the objects that were taken out of them, by their names."""
    objects: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, _PLAIN):
            return value
        name = description = _describe(value)
        count = 1
        while objects.setdefault(name, value) is not value:
            count += 1
            name = f"{description} #{count}"
        return name

    return map_settings(plain, settings), objects


def pickle_objects(settings: Any) -> dict[str, str]:
    """The pickle of each object in ``settings``, as text."""
    pickles = {}
    for name, value in as_data(settings)[1].items():
        search_beside_source(value)
        try:
            pickles[name] = base64.b64encode(cloudpickle.dumps(value)).decode()
        # What a function refers to may refuse in any way, which need not stop this run.
        except Exception as error:
            warnings.warn(f"{name} cannot be stored with the run, so resuming needs it again: {error}", stacklevel=2)
    return pickles


def with_objects(settings: Any, pickles: Mapping[str, str]) -> Any:
    """Undo :func:`as_data`. This runs whatever code the pickles hold."""

    @functools.cache
    def unpickle(name: str) -> Any:
        check_may_run(f"The stored object {name}")
        try:
            return cloudpickle.loads(base64.b64decode(pickles[name]))
        except ModuleNotFoundError as error:
            raise ValueError(f"Cannot load {name}: {describe_missing(str(error.name))}") from error
        except Exception as error:
            raise ValueError(f"Cannot load {name}: {type(error).__name__}: {error}") from error

    def restore(value: Any) -> Any:
        if isinstance(value, str) and value in pickles:
            return unpickle(value)
        return value

    return map_settings(restore, settings)


def _describe(value: Any) -> str:
    """A name that is the same in every process, and that differs between instances with other arguments."""
    if hasattr(value, "__qualname__"):
        return dotted_path(value)
    attributes: dict[Any, Any]
    if isinstance(value, functools.partial):
        kind, attributes = _describe(value.func), {**dict(enumerate(value.args)), **value.keywords}
    elif hasattr(value, "__dict__"):
        kind, attributes = dotted_path(type(value)), vars(value)
    else:
        return repr(value)
    shown = [
        f"{key}={item!r}"
        for key, item in attributes.items()
        if isinstance(item, _PLAIN) and key not in ("training", "n_calls", "num_timesteps") and not str(key).startswith("_")
    ]
    return f"{kind}({', '.join(shown)})"
