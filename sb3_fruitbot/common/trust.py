"""Whether the code that a file names may run, and the list of the files that this user's own training wrote."""

import hashlib
import os
import pickle
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import torch as th

HOW_TO_TRUST = "If you trust it, pass --trust-code, or trust_code=True in Python"
_may_run_code = ContextVar("may_run_code", default=True)
_trusts_any_file = ContextVar("trusts_any_file", default=False)


class NeedsCodeError(ValueError):
    """:param what: Names the code"""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what = what

    def __str__(self) -> str:
        return f"This command runs no code from a file, and so not {self.what}"


@contextmanager
def _set(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def reading_only() -> AbstractContextManager[None]:
    """Within this, settings and pickles are data. One that needs more than the allowed names raises a ``NeedsCodeError``."""
    return _set(_may_run_code, False)


def trusting_code(is_asked_for: bool = True) -> AbstractContextManager[None]:
    """Within this, every file is trusted as the user's own are. It is what ``--trust-code`` does."""
    return _set(_trusts_any_file, is_asked_for or _trusts_any_file.get())


def trust_code_from_now_on() -> None:
    _trusts_any_file.set(True)


def trusts_any_file() -> bool:
    return _trusts_any_file.get()


def may_run_code() -> bool:
    return _may_run_code.get()


def check_may_run(what: str) -> None:
    if not may_run_code():
        raise NeedsCodeError(what)


def state_folder() -> Path:
    """Holds what belongs to this user, and must not travel with a run."""
    return Path(os.environ.get("SB3_FRUITBOT_HOME") or Path.home() / ".sb3-fruitbot")


def digest_of(file: IO[bytes]) -> str:
    """The SHA-256 of a file, which may be larger than the memory."""
    digest = hashlib.sha256()
    file.seek(0)
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def note_as_own(path: Path, run_id: str | None) -> None:
    """
    Trust a file from now on, wherever it is copied, for as long as its content stays the same.

    :param run_id: Of the run that wrote it, if one did
    """
    # A home folder that cannot be written costs a flag later, and must not cost the run.
    with suppress(OSError), path.open("rb") as file:
        digest, listing = digest_of(file), _listing(run_id)
        listing.parent.mkdir(parents=True, exist_ok=True)
        with listing.open("a", encoding="ascii") as digests:
            print(digest, file=digests)


def is_trusted(file: IO[bytes], run_id: str | None) -> bool:
    """:param run_id: Of the run that the file says it is from"""
    if trusts_any_file():
        return True
    listing = _listing(run_id)
    return listing.is_file() and digest_of(file) in listing.read_text(encoding="ascii").split()


def _listing(run_id: str | None) -> Path:
    """Each run has its own list, so processes on many machines never append to one file."""
    return state_folder() / "trusted" / hashlib.sha256(str(run_id).encode()).hexdigest()[:32]


def load_tensors(file: IO[bytes]) -> Any:
    """What ``torch.save`` wrote, on the CPU. Within :func:`reading_only`, it may hold only tensors and plain data."""
    try:
        return th.load(file, map_location="cpu", weights_only=not may_run_code())
    except pickle.UnpicklingError as error:
        if may_run_code():
            raise
        name = re.search(r"GLOBAL (\S+)", str(error))
        raise NeedsCodeError(name[1] if name else "an object among its tensors") from error
