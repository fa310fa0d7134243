"""A run's copies of the user's modules. They are always the code that trained its model."""

import warnings
from pathlib import Path

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.user_modules import imported_sources, present_source
from sb3_fruitbot.storage.kept_code import CODE_FOLDER, EARLIER_VERSIONS, copies_in, keep_sources
from sb3_fruitbot.storage.record import RunRecord


def changed_modules(folder: Path) -> list[str]:
    """The modules of which a run keeps another version than the one that is imported, or that would be."""
    imported = imported_sources()
    return [
        path
        for path, source in copies_in(folder / CODE_FOLDER).items()
        if present_source(path, imported) not in (None, source)
    ]


def keep_user_code(folder: Path, record: RunRecord, steps: int, earlier_folder: Path | None) -> None:
    """
    Copy the modules that the run's parts need, so that its models load wherever its folder goes.

    :param steps: What the model has trained for. A version that trained those steps is kept too.
    :param earlier_folder: The folder in which it did so
    """
    sources, code = record.needed_sources(), folder / CODE_FOLDER
    if not sources:
        return
    # For a model that is taken out of its folder.
    keep_sources(sources)
    if earlier_folder and earlier_folder.resolve() != folder.resolve():
        earlier_code = earlier_folder / CODE_FOLDER
        for version in (earlier_code, *earlier_code.glob(f"{EARLIER_VERSIONS}*")):
            for path, source in copies_in(version).items():
                if path in sources:
                    write_bytes(code / version.relative_to(earlier_code) / path, source)

    for path, source in sources.items():
        copy, earlier_copy = code / path, code / f"{EARLIER_VERSIONS}{steps}" / path
        if copy.is_file() and copy.read_bytes() == source:
            continue
        # If an earlier version is already there, the one that is replaced now has trained no step.
        if copy.is_file() and steps > 0 and not earlier_copy.exists():
            write_bytes(earlier_copy, copy.read_bytes())
            warnings.warn(
                f"{path} has changed, so this model is trained by two versions of it. "
                f"The one that trained the first {steps:,} steps is kept as {earlier_copy}",
                stacklevel=2,
            )
        write_bytes(copy, source)
