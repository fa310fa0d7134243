"""Writing files so that a crash, a full disk or another process never leaves half of one."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stable_baselines3.common.utils import get_latest_run_id


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside ``path``. What is written there replaces ``path`` once it is whole and on disk."""
    partial = partial_path(path)
    try:
        with naming_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            flush_to_disk(partial)
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def partial_path(path: Path) -> Path:
    """The hidden name that a file has while it is being written."""
    return path.with_name(f".{path.name}.partial")


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Turn a failure of the system, such as a full disk, into an ``OSError`` that names ``path``."""
    try:
        yield
    except Exception as error:
        cause = _system_error_behind(error)
        if cause is None:
            raise
        raise OSError(cause.errno, f"Cannot write {path}: {cause.strerror or cause}") from error


def _system_error_behind(error: BaseException | None) -> OSError | None:
    """The ``OSError`` that led to ``error``, if any: torch answers a full disk with an error of its own."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    return error


def flush_to_disk(path: Path) -> None:
    """Make a file survive a power cut."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def check_writable(path: Path) -> None:
    """Fail now, and not after the work, if ``path`` cannot become a file."""
    if path.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}: {path.parent}") from error


def complete_lines(path: Path) -> list[str]:
    """The lines of a log, without a last one that its writer has not finished."""
    if not path.is_file():
        return []
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    return [line for line in lines if line.endswith("\n")]


def claim_numbered_folder(parent: Path, name: str, suffix: str = "") -> Path:
    """Make ``parent/name_N`` for the next N. Of several processes that try one number, only one succeeds."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(get_latest_run_id(str(parent), name) + 1):
        folder = parent / f"{name}_{number}{suffix}"
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
