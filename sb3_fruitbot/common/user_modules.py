"""
Importing the user's own modules from the working folder, or from beside their settings.

Those folders never join ``sys.path``, where any library's search for an optional package could pick up a stray file.
A module is found there only if the user's settings name it, or another of their modules does.
"""

import ast
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from sb3_fruitbot.common.trust import may_run_code

#: A module's source by its path within its folder, such as ``ideas/players.py``.
Sources = dict[str, bytes]

_searched_folders: list[Path] = []
#: The top-level names that may be looked for in those folders.
_named: set[str] = set()
#: By file: the module's spec, which a reload replaces, and the source that the file had when it was first seen.
_first_seen: dict[Path, tuple[object, bytes]] = {}


class _NamedModuleFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name not in _named:
            return None
        spec = PathFinder.find_spec(name, [str(folder) for folder in _searched_folders])
        if spec is not None:
            for file in _files_of(spec):
                allow_imports(modules_named_in(file.name, file.read_bytes()))
        return spec


# It comes last, so that no installed package is hidden.
sys.meta_path.append(_NamedModuleFinder())


def _files_of(spec: ModuleSpec) -> list[Path]:
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))]
    return [file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py")]


def search_in(folder: Path, first: bool = False) -> None:
    """
    Let the modules that are named be imported from ``folder``.

    :param first: Search it before the other folders, and not after them
    """
    folder = folder.resolve()
    if may_run_code() and folder.is_dir() and folder not in _searched_folders:
        _searched_folders.insert(0 if first else len(_searched_folders), folder)
    importlib.invalidate_caches()


def allow_imports(names: Iterable[str]) -> None:
    """:param names: Dotted paths that the user's settings or code name"""
    _named.update(name.partition(".")[0] for name in names)


def import_named(module_name: str) -> ModuleType:
    """Import a module that the user names, which may lie in the working folder."""
    search_in(Path.cwd())
    allow_imports([module_name])
    is_new = module_name not in sys.modules
    module = importlib.import_module(module_name)
    if is_new:
        # Their files may be edited before a run starts.
        imported_sources()
    return module


def search_beside_source(value: object) -> None:
    """If an object comes from a module in the working folder or beside the script, count that module as the user's."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    for folder in (Path.cwd(), Path(sys.path[0])):
        if (folder / f"{package}.py").is_file() or (folder / package / "__init__.py").is_file():
            search_in(folder)


def searched_folders() -> list[Path]:
    return list(dict.fromkeys([*_searched_folders, Path.cwd()]))


def named_modules() -> list[str]:
    return sorted(_named)


def describe_missing(module: str) -> str:
    places = ", ".join(map(str, searched_folders()))
    return f"there is no {module.replace('.', '/')}.py in {places}, and no installed package of that name"


def module_name_of(path: str) -> str:
    """:param path: A key of ``Sources``"""
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def is_module_path(path: str) -> bool:
    """Whether it could be a key of ``Sources``, and so stays inside its folder."""
    return re.fullmatch(r"(\w+/)*\w+\.py", path) is not None


def user_modules() -> dict[str, Path]:
    """The source files that have been imported from the searched folders, by their paths within those."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and _may_be_the_users(name):
            within = name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")
            if file.endswith(tuple(str(folder / within) for folder in _searched_folders)) and Path(file).is_file():
                found[within] = Path(file)
    return found


def _may_be_the_users(name: str) -> bool:
    return not name.startswith(("sb3_fruitbot", "custom_envs", "__"))


def imported_sources() -> Sources:
    """The user's imported modules. A file that is edited after its import no longer holds what runs."""
    sources = {}
    for name, path in user_modules().items():
        spec = sys.modules[module_name_of(name)].__spec__
        if path not in _first_seen or _first_seen[path][0] is not spec:
            _first_seen[path] = spec, path.read_bytes()
        sources[name] = _first_seen[path][1]
    return sources


def present_source(path: str, imported: Sources) -> bytes | None:
    """
    What importing one of the user's modules would run now; ``None`` if it would not be found.

    :param imported: What :func:`imported_sources` gives
    """
    if path in imported:
        return imported[path]
    return next((file.read_bytes() for folder in searched_folders() if (file := folder / path).is_file()), None)


def sources_of(names: Iterable[str], with_imports: bool) -> Sources:
    """
    The user's modules among some dotted paths, with their packages.

    :param with_imports: Also those that they import, however indirectly
    """
    imported = imported_sources()
    sources: Sources = {}
    waiting = list(names)
    while waiting:
        for path in _possible_paths(waiting.pop(), imported):
            if path not in sources and (source := present_source(path, imported)) is not None:
                sources[path] = source
                if with_imports:
                    waiting += modules_named_in(path, source)
    return sources


def _possible_paths(name: str, imported: Sources) -> list[str]:
    """The files that a dotted path may pass through, unless it leads into an installed package."""
    parts = name.split(".")
    if not (all(part.isidentifier() for part in parts) and _may_be_the_users(name)):
        return []
    is_imported = any(module_name_of(path).partition(".")[0] == parts[0] for path in imported)
    if not is_imported and _is_installed(parts[0]):
        return []
    stems = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
    return [f"{stem}{ending}" for stem in stems for ending in ("/__init__.py", ".py")]


def _is_installed(name: str) -> bool:
    if name in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(name)
    if spec is None or spec.origin is None:
        return False
    folder = Path(spec.origin).resolve().parents[spec.submodule_search_locations is not None]
    return folder not in searched_folders()


def modules_named_in(path: str, source: bytes) -> list[str]:
    """What a module imports, also within its functions, and what it names as Gymnasium does, by ``module:name``."""
    package = path.rpartition("/")[0].replace("/", ".")
    names = []
    # Importing it reports a syntax error better. A relative import may be of a package that is not known here.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Call):
                names += _modules_among_arguments(node)
    return names


def _modules_among_arguments(call: ast.Call) -> list[str]:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = [each.value for each in arguments if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    if ast.unparse(call.func).endswith("import_module"):
        return texts
    return [text.partition(":")[0] for text in texts if re.fullmatch(r"[\w.]+:[\w/-]+", text)]
