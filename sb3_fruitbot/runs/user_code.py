"""A run's copies of the user's modules. They are always the code that trained its model."""

import shutil
import sys
import warnings
from pathlib import Path

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.lookup import searched_folders, user_modules
from sb3_fruitbot.storage.record import CODE_FOLDER

#: With its hyphens, no module can have such a name.
_EARLIER_VERSIONS = "until-step-"
#: By file: the module's spec, which a reload replaces, and the source that the file had when it was first seen.
_first_seen: dict[Path, tuple[object, bytes]] = {}


def imported_sources() -> dict[str, bytes]:
    """The user's imported modules by their paths. A file that is edited after its import no longer holds what runs."""
    sources = {}
    for name, path in user_modules().items():
        module_name = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        spec = sys.modules[module_name].__spec__
        if path not in _first_seen or _first_seen[path][0] is not spec:
            _first_seen[path] = spec, path.read_bytes()
        sources[name] = _first_seen[path][1]
    return sources


def changed_modules(folder: Path) -> list[str]:
    """The modules of which a run keeps another version than the one that is imported, or that would be."""
    imported, changed = imported_sources(), []
    for path in sorted((folder / CODE_FOLDER).rglob("*.py")):
        name = path.relative_to(folder / CODE_FOLDER).as_posix()
        on_disk = (place / name for place in searched_folders() if (place / name).is_file())
        present = imported[name] if name in imported else next((file.read_bytes() for file in on_disk), None)
        if not name.startswith(_EARLIER_VERSIONS) and present not in (None, path.read_bytes()):
            changed.append(name)
    return changed


def keep_user_code(folder: Path, steps: int = 0, earlier_folder: Path | None = None) -> None:
    """
    Copy the imported modules, so that the run's models load wherever its folder goes.

    :param steps: What the model has trained for. A version that trained those steps is kept too.
    :param earlier_folder: The folder in which it did so
    """
    code = folder / CODE_FOLDER
    if earlier_folder and earlier_folder.resolve() != folder.resolve() and (earlier_folder / CODE_FOLDER).is_dir():
        shutil.copytree(earlier_folder / CODE_FOLDER, code, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in imported_sources().items():
        copy, earlier_copy = code / name, code / f"{_EARLIER_VERSIONS}{steps}" / name
        if copy.is_file() and copy.read_bytes() == source:
            continue
        # If an earlier version is already there, the one that is replaced now has trained no step.
        if copy.is_file() and steps > 0 and not earlier_copy.exists():
            write_bytes(earlier_copy, copy.read_bytes())
            warnings.warn(
                f"{name} has changed, so this model is trained by two versions of it. "
                f"The one that trained the first {steps:,} steps is kept as {earlier_copy}",
                stacklevel=2,
            )
        write_bytes(copy, source)
