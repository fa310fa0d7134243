"""The zoo's parsers cannot tell a default from the same value typed out, so this reads the command line itself."""

import itertools
import shlex
import sys
from pathlib import Path


def typed_command() -> str:
    """The command line without the install's paths, which have no place in a model that gets shared."""
    _, *words = sys.orig_argv
    if words and Path(words[0]).is_absolute():
        return shlex.join([Path(words[0]).name, *words[1:]])
    return shlex.join(["python", *words])


def typed_values(flag: str) -> list[str]:
    """The words that follow ``flag`` on the command line."""
    words = [part for word in sys.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if flag not in words:
        return []
    return list(itertools.takewhile(lambda word: not word.startswith("--"), words[words.index(flag) + 1 :]))


def unless_default(flag: str, value: int, default: int) -> int | None:
    """``value``, or ``None`` if it is only the zoo's default."""
    return None if value == default and not typed_values(flag) else value
