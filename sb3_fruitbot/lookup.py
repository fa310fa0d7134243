"""Finding the class or function that a setting names, in this package or in the user's own files."""

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sb3_fruitbot.validation import check_choice, check_keys

#: The classes of these packages may be made for settings that someone else wrote.
KNOWN_PACKAGES = (
    *(
        "sb3_fruitbot.",
        "stable_baselines3.",
        "sb3_contrib.",
        "rl_zoo3.wrappers.",
        "rl_zoo3.callbacks.",
        "rl_zoo3.gym_patches.",
    ),
    *("torch.nn.", "torch.optim.", "gymnasium.wrappers.", "minigrid.wrappers."),
)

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


def search_in(folder: Path) -> None:
    """Let modules be imported from ``folder``. It comes last, so that it hides no installed package."""
    if _may_run_code.get() and (folder := folder.resolve()).is_dir() and folder not in _searched_folders:
        _searched_folders.append(folder)
        sys.path.append(str(folder))
    importlib.invalidate_caches()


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
    if not all(part.isidentifier() for part in path.split(".")):
        raise ValueError(f"The {what} {path!r} is not a dotted path, such as myfile.MyClass")
    if not path.startswith(KNOWN_PACKAGES):
        check_may_run(f"The {what} {path}")
        search_in(Path.cwd())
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
    """A wrapper, a callback or an objective, with its arguments. Nothing is imported until it is loaded."""

    kind: str
    name: Any
    kwargs: dict[str, Any]

    def load(self) -> Any:
        return resolve(self.kind, self.name)

    def make(self, *args: Any) -> Any:
        return self.load()(*args, **self.kwargs)


def parse_parts(kind: str, value: Any) -> list[Part]:
    """Read the zoo's notation: a dotted path or ``{path: kwargs}``, or a list of those."""
    parts = []
    for item in value if isinstance(value, list | tuple) else [value] if value else []:
        if isinstance(item, dict) and len(item) != 1:
            keys = ", ".join(map(str, item))
            raise ValueError(f"Each item of {kind} names one class, but one has {keys}: check the indentation")
        name, kwargs = next(iter(item.items())) if isinstance(item, dict) else (item, None)
        if not isinstance(kwargs, dict | None):
            raise ValueError(f"The arguments of {name} must be key: value pairs, not {kwargs!r}")
        parts.append(Part(kind, name, kwargs or {}))
    return parts
