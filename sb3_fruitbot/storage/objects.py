"""
Settings as JSON that can be shared. Each class, function or instance is replaced by a name, and pickled under that name.
So a class from a notebook or a Python config, which no later process could import, still reaches that process.

A secret is replaced by a name too. Its pickle, and that of any callback, stays in the user's own folder, and the run
holds only a reference to it.
"""

import base64
import functools
import os
import re
import uuid
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from sb3_fruitbot.common.allowed import is_allowed
from sb3_fruitbot.common.files import write_text
from sb3_fruitbot.common.lookup import dotted_path, leaves_of, map_settings, resolve
from sb3_fruitbot.common.privacy import (
    is_plain_word,
    is_secret,
    name_of_instance,
    name_of_secret,
    stands_for_secret,
    without_home,
    without_passwords,
)
from sb3_fruitbot.common.trust import NeedsCodeError, state_folder
from sb3_fruitbot.common.user_modules import describe_missing, search_beside_source
from sb3_fruitbot.storage.pickles import unpickle, without_source_paths

_PLAIN = (str, int, float, bool, type(None))
_PRIVATE_REFERENCE = re.compile(r"private:([0-9a-f]{32})")


@dataclass(frozen=True)
class _Secret:
    text: str


@dataclass(frozen=True)
class Unavailable:
    """Stands for a private setting of a run from another user or machine."""

    name: str


class Pickles(NamedTuple):
    """
    :param shared: By each object's name, its pickle as text, or a reference to a private one
    :param private: Those pickles, by their references
    """

    shared: dict[str, str]
    private: dict[str, str]


def as_data(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An entry as plain data with no secret and no home folder, and the objects that were taken out, by their names."""
    objects: dict[str, Any] = {}

    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, str | os.PathLike):
            return without_home(os.fspath(value))
        if isinstance(value, _PLAIN):
            return value
        name = description = _describe(value)
        count = 1
        while not _is_same(objects.setdefault(name, value), value):
            count += 1
            name = f"{description} #{count}"
        return name

    marked = _mark("", dict(settings), is_secret)
    if "callback" in settings:
        marked["callback"] = _mark_callbacks(settings["callback"])
    return map_settings(plain, marked), objects


def without_secrets(text: str, settings: Mapping[str, Any]) -> str:
    """A command, or any other text, without the home folder and the secrets of an entry."""
    for name, value in as_data(settings)[1].items():
        if isinstance(value, _Secret):
            text = text.replace(value.text, name)
    return without_home(without_passwords(text))


def pickle_objects(settings: Mapping[str, Any]) -> Pickles:
    data, objects = as_data(settings)
    of_callbacks = leaves_of(data.get("callback"))
    pickles = Pickles({}, {})
    for name, value in objects.items():
        search_beside_source(value)
        try:
            content = _pickled(value)
        # What a function refers to may refuse in any way, which need not stop this run.
        except Exception as error:
            warnings.warn(f"{name} cannot be stored with the run, so resuming needs it again: {error}", stacklevel=2)
            continue
        text = base64.b64encode(without_source_paths(content)).decode()
        # A callback is where a token usually is, under any name, and no one needs it to play the model.
        if _holds_secret(value) or (name in of_callbacks and not is_allowed(name.partition("(")[0])):
            pickles.shared[name] = f"private:{uuid.uuid4().hex}"
            pickles.private[pickles.shared[name]] = text
        else:
            pickles.shared[name] = text
    return pickles


def _pickled(value: object) -> bytes:
    if isinstance(value, _Secret):
        return cloudpickle.dumps(value.text)
    return cloudpickle.dumps(value)


def keep_private(pickles: Pickles) -> None:
    """Write the private pickles into the user's own folder, which only they can read."""
    for reference, text in pickles.private.items():
        path = _private_file(reference)
        assert path is not None
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_text(path, text)


def read_pickle(name: str, pickles: Pickles) -> bytes | None:
    """``None`` if it is private to someone else."""
    text = pickles.shared[name]
    if path := _private_file(text):
        if text not in pickles.private and not path.is_file():
            return None
        text = pickles.private.get(text) or path.read_text(encoding="ascii")
    return base64.b64decode(text)


def with_objects(settings: Any, pickles: Pickles) -> Any:
    """Undo :func:`as_data`. Outside ``reading_only``, this runs whatever code the pickles hold."""

    @functools.cache
    def load(name: str) -> object:
        if is_allowed(name, "algorithm"):
            return resolve("algorithm", name)
        try:
            content = read_pickle(name, pickles)
            return Unavailable(name) if content is None else unpickle(content)
        except NeedsCodeError as error:
            raise NeedsCodeError(name) from error
        except ModuleNotFoundError as error:
            raise ValueError(f"Cannot load {name}: {describe_missing(str(error.name))}") from error
        except Exception as error:
            raise ValueError(f"Cannot load {name}: {type(error).__name__}: {error}") from error

    def restore(value: object) -> object:
        if not isinstance(value, str):
            return value
        if value in pickles.shared:
            return load(value)
        if value.startswith(f"~{os.sep}"):
            return str(Path.home()) + value.removeprefix("~")
        return value

    return map_settings(restore, settings)


def find_unavailable(settings: Any) -> Unavailable | None:
    return next((value for value in leaves_of(settings) if isinstance(value, Unavailable)), None)


def check_available(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if unavailable := find_unavailable(value):
            raise ValueError(
                f"The model's {key} has {unavailable.name}, which is private to the user who trained it. "
                f"Give {key} again, or set it to null"
            )


def _private_file(reference: str) -> Path | None:
    match = _PRIVATE_REFERENCE.fullmatch(reference)
    return state_folder() / "private" / match[1] if match else None


def _is_same(first: object, second: object) -> bool:
    return first is second or (isinstance(first, _Secret) and first == second)


def _mark_callbacks(callbacks: Any) -> Any:
    """Of a callback's arguments, only numbers and plain words are shown."""
    if isinstance(callbacks, list | tuple):
        return [_mark_callbacks(item) for item in callbacks]
    if isinstance(callbacks, dict):
        return _mark("", callbacks, lambda key, text: is_secret(key, text) or not is_plain_word(text))
    return callbacks


def _mark(key: object, value: Any, is_hidden: Callable[[object, str], bool]) -> Any:
    """A copy of the value of ``key``, in which each text that must be hidden is a :class:`_Secret`."""
    if isinstance(value, dict):
        return {name: _mark(name, item, is_hidden) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mark(key, item, is_hidden) for item in value]
    if isinstance(value, str) and not stands_for_secret(value) and is_hidden(key, value):
        return _Secret(value)
    return value


def _attributes(value: object) -> dict[Any, Any]:
    if isinstance(value, functools.partial):
        return {**dict(enumerate(value.args)), **value.keywords}
    return vars(value) if hasattr(value, "__dict__") else {}


def _holds_secret(value: object) -> bool:
    if isinstance(value, _Secret):
        return True
    return any(isinstance(item, str) and is_secret(key, item) for key, item in _attributes(value).items())


def _describe(value: object) -> str:
    """A name that is the same in every process, and that differs between instances with other arguments."""
    if isinstance(value, _Secret):
        return name_of_secret(value.text)
    if hasattr(value, "__qualname__"):
        return dotted_path(value)
    if not hasattr(value, "__dict__"):
        return repr(value)
    kind = _describe(value.func) if isinstance(value, functools.partial) else dotted_path(type(value))
    arguments = [
        f"{key}={item!r}"
        for key, item in _attributes(value).items()
        if isinstance(item, _PLAIN) and key not in ("training", "n_calls", "num_timesteps") and not str(key).startswith("_")
    ]
    return name_of_instance(kind, ", ".join(arguments))
