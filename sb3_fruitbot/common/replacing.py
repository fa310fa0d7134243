"""The rule for every output: it replaces only an earlier output of its own kind, and never mixes with one."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sb3_fruitbot.common.files import flush_to_disk, naming_write_errors, partial_path

#: Stands in the metadata of outputs, such as videos, that could not otherwise be told from a user's own.
MARK = "Written by sb3-fruitbot"
#: Reads a file, and says whether it is an earlier output. An error counts as no.
Recognizer = Callable[[Path], bool]
#: Takes a file's path and its content.
Writer = Callable[[Path, bytes], None]


def check_replaceable(path: Path, kind: str, is_earlier_output: Recognizer) -> None:
    """
    Refuse to write to ``path`` unless it is new, empty, or an earlier output. Call this before the work.

    :param kind: What is to be written, for the error, such as ``an evaluation's JSON``
    """
    if not os.path.lexists(path):
        return
    # Any bytes may be in the file, and each reader has errors of its own.
    with suppress(Exception):
        if path.is_file() and (path.stat().st_size == 0 or is_earlier_output(path)):
            return
    raise ValueError(f"{path} is in the way: it is not {kind} as sb3-fruitbot wrote it. Move it, or write elsewhere")


def is_json_with(path: Path, keys: Collection[str]) -> bool:
    """Whether a file holds a JSON object with all these keys."""
    with path.open("rb") as file:
        # This spares reading a model of some gigabytes.
        if file.read(1) != b"{":
            return False
    return json.loads(path.read_bytes()).keys() >= set(keys)


def find_earlier_outputs(folder: Path, names: str, kind: str, is_earlier_output: Recognizer) -> list[Path]:
    """
    The files that an earlier call left in ``folder``. Any other file with such a name is refused.

    :param names: A regular expression for every name that a call may write
    """
    if not folder.is_dir():
        return []
    paths = sorted(path for path in folder.iterdir() if re.fullmatch(names, path.name))
    for path in paths:
        check_replaceable(path, kind, is_earlier_output)
    return paths


@contextmanager
def replacing_outputs(earlier: Collection[Path]) -> Iterator[Writer]:
    """
    Yield a function that writes a file. The new files stay hidden until the block ends, and then take the place of all
    the earlier ones. If the block fails, the earlier ones stay as they are.

    :param earlier: What :func:`find_earlier_outputs` found. They are removed in this order.
    """
    written: dict[Path, Path] = {}

    def write(path: Path, content: bytes) -> None:
        written[path] = partial_path(path)
        with naming_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            written[path].write_bytes(content)
            flush_to_disk(written[path])

    try:
        yield write
        for path in earlier:
            path.unlink(missing_ok=True)
        for path, partial in written.items():
            partial.replace(path)
    finally:
        for partial in written.values():
            with suppress(OSError):
                partial.unlink()
