"""Which way each action moves, as far as its name says."""

import re
from collections.abc import Sequence

#: Steps in rows and columns.
_STEPS = {
    **dict.fromkeys(("up", "north"), (-1, 0)),
    **dict.fromkeys(("down", "south"), (1, 0)),
    **dict.fromkeys(("left", "west"), (0, -1)),
    **dict.fromkeys(("right", "east"), (0, 1)),
}
_DIRECTION = "|".join(_STEPS)


def moves_from_names(names: Sequence[str]) -> list[tuple[int, int]]:
    """
    For each name, the step downwards and the step to the right.

    >>> moves_from_names(["NOOP", "UPLEFTFIRE", "moveRight", "right A B", "pickup", "south-west"])
    [(0, 0), (-1, -1), (0, 1), (0, 1), (0, 0), (1, -1)]
    """
    return [_move_from_name(str(name)) for name in names]


def _move_from_name(name: str) -> tuple[int, int]:
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    # Atari runs its keys together.
    keys = " ".join(word for word in words if re.fullmatch(f"({_DIRECTION})+(fire)?", word))
    steps = {_STEPS[direction] for direction in re.findall(_DIRECTION, keys)}
    return sum(down for down, _ in steps), sum(right for _, right in steps)
