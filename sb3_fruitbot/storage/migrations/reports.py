"""The reports of earlier releases, whose page does not list the files beside it."""

from pathlib import Path

#: Copying a folder gives its files new times, in any order.
_SECONDS_TO_COPY = 60


def was_written_with(path: Path, page: Path) -> bool:
    """Whether a file with the name of a table or a figure belongs to such a page. One that was edited later does not."""
    return path.stat().st_mtime <= page.stat().st_mtime + _SECONDS_TO_COPY
