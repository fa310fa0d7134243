"""Finding the class or function that a setting names, in this package or in the user's own files."""

import copy
import importlib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import nn

from sb3_fruitbot.common.allowed import is_allowed
from sb3_fruitbot.common.checks import check_choice, check_keys
from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.common.user_modules import describe_missing, import_named

#: Finds what could name a class or a function, within any text.
DOTTED_PATH = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
_DATA = (str, int, float, list, tuple, type(None))


def dotted_path(value: Any) -> str:
    """How a class or a function is written in a file. Any other value becomes text."""
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    return str(value)


def resolve(what: str, value: object, by_name: Mapping[str, Any] | None = None) -> Any:
    """Accept a class or a function, its dotted path, or its key or own name in ``by_name``."""
    if callable(value):
        return value
    if isinstance(value, str) and "." in value:
        return _import(what, value)
    if not by_name:
        raise ValueError(f"{what} takes a dotted path, such as sb3_fruitbot.{value} or myfile.{value}")
    by_own_name = {named.__name__: named for named in by_name.values()}
    return by_own_name.get(str(value)) or by_name[check_choice(what, value, by_name)]


def _import(what: str, path: str) -> Any:
    module_name, _, name = path.rpartition(".")
    if not is_allowed(path, what):
        check_may_run(path)
    if not all(part.isidentifier() for part in path.split(".")):
        raise ValueError(f"The {what} {path!r} is not a dotted path, such as myfile.MyClass")
    try:
        if is_allowed(path, what):
            module = importlib.import_module(module_name)
        else:
            module = import_named(module_name)
    except ImportError as error:
        is_missing = f"{module_name}.".startswith(f"{error.name}.")
        reason = describe_missing(module_name) if is_missing else error
        raise ValueError(f"Cannot import the {what} {path}: {reason}") from error
    if not hasattr(module, name):
        check_keys(f"name in {module_name}", [name], getattr(module, "__all__", [key for key in dir(module) if key[0] != "_"]))
    found = getattr(module, name)
    if not callable(found):
        raise ValueError(f"The {what} {path} is neither a class nor a function")
    return found


class Part(NamedTuple):
    """
    A wrapper, a callback, an objective or a player, with its arguments. Nothing is imported until it is loaded.

    :param name: A dotted path, a class, a function, or an instance that is already made
    """

    kind: str
    name: Any
    kwargs: dict[str, Any]

    @property
    def is_instance(self) -> bool:
        return isinstance(self.name, nn.Module) or not (isinstance(self.name, _DATA) or callable(self.name))

    @property
    def short_name(self) -> str:
        """The last part of its dotted path."""
        named = type(self.name) if self.is_instance else self.name
        return dotted_path(named).partition("(")[0].rpartition(".")[2]

    def load(self) -> Any:
        return self.name if self.is_instance else resolve(self.kind, self.name)

    def is_a(self, base: type) -> bool:
        """Whether it is a subclass of ``base``, or an instance of one."""
        found = self.load()
        if isinstance(found, type):
            return issubclass(found, base)
        return isinstance(found, base)

    def make(self, *args: Any) -> Any:
        if self.is_instance:
            # The settings keep the instance as it was given, so that they can be used again.
            return copy.deepcopy(self.name)
        return self.load()(*args, **self.kwargs)


def as_list(value: object) -> list[Any]:
    """A setting that lists things may give a single one without brackets."""
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []


def parse_parts(kind: str, value: object) -> list[Part]:
    """Read the zoo's notation: a dotted path or ``{path: kwargs}``, or a list of those."""
    parts = []
    for item in as_list(value):
        if isinstance(item, dict) and len(item) != 1:
            keys = ", ".join(map(str, item))
            raise ValueError(f"Each item of {kind} names one class, but one has {keys}: check the indentation")
        name, kwargs = item, None
        if isinstance(item, dict):
            ((name, kwargs),) = item.items()
        if not isinstance(kwargs, dict | None):
            raise ValueError(f"The arguments of {name} must be key: value pairs, not {kwargs!r}")
        parts.append(Part(kind, name, kwargs or {}))
    return parts


_SB3_AND_US = ("stable_baselines3.", "sb3_contrib.", "sb3_fruitbot.")


def has_own_method(owner: object, *names: str) -> bool:
    """Whether any of these methods of an object or a class was written outside SB3 and this package."""
    methods = [getattr(owner, name) for name in names if hasattr(owner, name)]
    return any(not str(getattr(method, "__module__", "")).startswith(_SB3_AND_US) for method in methods)


def has_own_predict(owner: object) -> bool:
    return has_own_method(owner, "predict", "_predict")


def map_settings(function: Callable[[Any], Any], settings: Any) -> Any:
    """Apply ``function`` to each value and, unlike torch's pytree, to each key too: a part's class may be a key."""
    if isinstance(settings, dict):
        return {function(key): map_settings(function, value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [map_settings(function, value) for value in settings]
    return function(settings)


def leaves_of(settings: Any) -> list[Any]:
    """All keys and values within some settings."""
    leaves: list[Any] = []
    map_settings(leaves.append, settings)
    return leaves


def is_library_code(code: object) -> bool:
    """Whether a class or a function is torch's, SB3's or ours, so that we know what it does."""
    return str(getattr(code, "__module__", "")).startswith(("torch.", "stable_baselines3.", "sb3_fruitbot."))
