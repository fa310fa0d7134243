"""A report is made to be shared, so it does not say where files lay on the machine that trained or reported."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

_PATH = re.compile(
    r"""
    (?<![^\s'"=(\[{,:])                     # It begins a word or a value,
    (/(?!/\w)|[A-Za-z]:[\\/]|\\\\|\.\.[\\/])  # with a root, a drive, a server or a parent, but is no web address,
    \S.*?
    (?=['"]([,:)\]}]|$)|,[ ]|$)             # and ends at a closing quote, or at the next item.
    """,
    re.VERBOSE | re.DOTALL,
)
#: The start of a path, up to and including the folder that is named after a user.
_HOME = re.compile(r"^.*?(^|/)(home|Users)/[^/]+")


def hide_paths(text: str) -> str:
    """
    Shorten each path that leads out of the working folder to its last part. A digest keeps different paths apart.

    >>> hide_paths("Load(path='/home/ada/logs/maze.zip', env='ALE/Pong-v5')")
    "Load(path='.../maze.zip #7b0c11', env='ALE/Pong-v5')"
    """

    def shorten(match: re.Match[str]) -> str:
        name = "".join(_parts_below_home(match[0].replace("\\", "/"))[-1:])
        return f".../{name} #{hashlib.sha256(match[0].encode(errors='replace')).hexdigest()[:6]}"

    return _PATH.sub(shorten, text)


def name_folders(folders: Collection[Path]) -> dict[Path, str]:
    """
    A name for each run's folder: its own, with as many of its parents as tell it from the others of that name.

    :param folders: Absolute paths
    """
    namesakes: dict[str, list[Path]] = defaultdict(list)
    for folder in folders:
        namesakes[folder.name].append(folder)
    names: dict[Path, str] = {}
    for alike in namesakes.values():
        parts = [_parts_below_home(folder.as_posix()) or ["~"] for folder in alike]
        for count in range(1, max(map(len, parts)) + 1):
            endings = ["/".join(each[-count:]) for each in parts]
            if len(set(endings)) == len(alike):
                break
        names.update(zip(alike, map(_hide_spelt_out_home, endings), strict=True))
    return names


def _parts_below_home(path: str) -> list[str]:
    """The folders of a path without its root, and without a home folder and all that is above it."""
    for home in (Path.home(), Path.home().resolve()):
        path = re.sub(f"^{re.escape(home.as_posix())}(?=/|$)", "", path)
    return [part for part in _HOME.sub("", path).split("/") if part and not part.endswith(":")]


def _hide_spelt_out_home(name: str) -> str:
    """A sweep over paths names its folders after them, as in ``fine_tune=home_ada_maze.zip``."""
    own_home = re.sub(r"[^\w.=+-]+", "_", str(Path.home())).strip("_.")
    return re.sub(rf"=({re.escape(own_home)}|(home|Users)_[^_,/]+)_", "=...", name)
