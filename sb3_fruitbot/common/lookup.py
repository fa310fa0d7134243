"""Finding the class or function that a setting names, in this package or in the user's own files."""

import copy
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from torch import nn

from sb3_fruitbot.common.checks import check_choice, check_keys

#: The classes of these packages may be made for settings that someone else wrote.
KNOWN_PACKAGES = (
    "sb3_fruitbot.",
    "stable_baselines3.",
    "sb3_contrib.",
    "rl_zoo3.wrappers.",
    "rl_zoo3.callbacks.",
    "rl_zoo3.gym_patches.",
    "torch.nn.",
    "torch.optim.",
    "gymnasium.wrappers.",
    "minigrid.wrappers.",
)

_DATA = (str, int, float, list, tuple, type(None))
_may_run_code = ContextVar("may_run_code", default=True)
_searched_folders: list[Path] = []


class NeedsCodeError(ValueError):
    pass


@contextmanager
def reading_only() -> Iterator[None]:
    """Settings are taken as data. One that needs anybody's Python to be run raises :class:`NeedsCodeError`."""
    token = _may_run_code.set(False)
    try:
        yield
    finally:
        _may_run_code.reset(token)


def check_may_run(what: str) -> None:
    if not _may_run_code.get():
        raise NeedsCodeError(f"{what} is code, which this command does not run")


def search_in(folder: Path, first: bool = False) -> None:
    """
    Let modules be imported from ``folder``.

    :param first: Let it hide other folders. By default it comes last, so that it hides no installed package.
    """
    folder = folder.resolve()
    if _may_run_code.get() and folder.is_dir():
        if folder not in _searched_folders:
            _searched_folders.append(folder)
            sys.path.append(str(folder))
        if first:
            sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def search_beside_source(value: Any) -> None:
    """If an object comes from a module in the working folder or beside the script, count that module as the user's."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    for folder in (Path.cwd(), Path(sys.path[0])):
        if (folder / f"{package}.py").is_file() or (folder / package / "__init__.py").is_file():
            search_in(folder)


def searched_folders() -> list[Path]:
    return list(dict.fromkeys([*_searched_folders, Path.cwd()]))


def user_modules() -> dict[str, Path]:
    """The source files that have been imported from the searched folders, by their paths within those."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and not name.startswith(("sb3_fruitbot", "custom_envs", "__")):
            within = name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")
            if file.endswith(tuple(str(folder / within) for folder in _searched_folders)) and Path(file).is_file():
                found[within] = Path(file)
    return found


def describe_missing(module: str) -> str:
    places = ", ".join(map(str, searched_folders()))
    return f"there is no {module.replace('.', '/')}.py in {places}, and no installed package of that name"


def dotted_path(value: Any) -> str:
    """How a class or a function is written in a file. Any other value becomes text."""
    return f"{value.__module__}.{value.__qualname__}" if hasattr(value, "__qualname__") else str(value)


def resolve(what: str, value: Any, by_name: Mapping[str, Any] | None = None) -> Any:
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
    if not path.startswith(KNOWN_PACKAGES) or "(" in path:
        check_may_run(f"The {what} {path}")
        search_in(Path.cwd())
    if not all(part.isidentifier() for part in path.split(".")):
        raise ValueError(f"The {what} {path!r} is not a dotted path, such as myfile.MyClass")
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        is_missing = f"{module_name}.".startswith(f"{error.name}.")
        raise ValueError(
            f"Cannot import the {what} {path}: {describe_missing(module_name) if is_missing else error}"
        ) from error
    if not hasattr(module, name):
        check_keys(f"name in {module_name}", [name], getattr(module, "__all__", [key for key in dir(module) if key[0] != "_"]))
    found = getattr(module, name)
    if not callable(found):
        raise ValueError(f"The {what} {path} is neither a class nor a function")
    # A module also holds whatever it imported.
    if not (isinstance(found, type) and dotted_path(found).startswith(KNOWN_PACKAGES)):
        check_may_run(f"The {what} {path}")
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
        return issubclass(found if isinstance(found, type) else type(found), base)

    def make(self, *args: Any) -> Any:
        if self.is_instance:
            # The settings keep the instance as it was given, so that they can be used again.
            return copy.deepcopy(self.name)
        return self.load()(*args, **self.kwargs)


def as_list(value: Any) -> list[Any]:
    """A setting that lists things may give a single one without brackets."""
    if isinstance(value, list | tuple):
        return list(value)
    return [value] if value else []


def parse_parts(kind: str, value: Any) -> list[Part]:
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
