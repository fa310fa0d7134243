"""Facts about the 16 games (Cobbe et al. 2020, https://arxiv.org/abs/1912.01588, and procgen 0.10.7)."""

import re
from dataclasses import dataclass

FRAME_SHAPE = (64, 64, 3)
FRAMES_PER_SECOND = 15
#: In a preset, the entry under this key is for each of the 16 games that has none of its own.
ALL_GAMES_KEY = "procgen"
#: The game of a run on all 16 at once.
ALL_GAMES = "all"

ACTION_NAMES = (
    *("left-down", "left", "left-up", "down", "stay", "up", "right-down", "right", "right-up"),
    *("D", "A", "W", "S", "Q", "E"),
)
N_ACTIONS = len(ACTION_NAMES)
STAY = 4
#: For each action, the one that does the same in a mirror.
MIRRORED_ACTIONS = (6, 7, 8, 3, 4, 5, 0, 1, 2, 9, 10, 11, 12, 13, 14)
#: For each action, the rows and the columns that its arrow keys point to. They are the same in every game.
ACTION_MOVES = tuple((("down" in name) - ("up" in name), ("right" in name) - ("left" in name)) for name in ACTION_NAMES)


@dataclass(frozen=True)
class Game:
    """
    :param easy_range: The returns that openai/train-procgen normalises to 0 and 1 in easy mode
    :param hard_range: The same in hard mode
    :param timeout: Frames after which the game ends an episode
    :param memory_timeout: The same in ``memory`` mode, where that differs
    :param extra_modes: Modes besides ``easy``, ``hard`` and ``exploration``
    :param exploration_level: The one hard level that ``exploration`` mode plays, if the game has that mode
    :param symmetric: Whether the rules stay the same when left and right are swapped
    """

    easy_range: tuple[float, float]
    hard_range: tuple[float, float]
    timeout: int = 1000
    extra_modes: tuple[str, ...] = ()
    exploration_level: int | None = None
    symmetric: bool = False
    memory_timeout: int | None = None

    @property
    def modes(self) -> tuple[str, ...]:
        modes = ("easy", "hard", *self.extra_modes)
        if self.exploration_level is None:
            return modes
        return (*modes, "exploration")

    def score_range(self, mode: str) -> tuple[float, float] | None:
        """The returns that are normalised to 0 and 1. The paper gives them only for easy and hard mode."""
        return {"easy": self.easy_range, "hard": self.hard_range}.get(mode)


GAMES = {
    "bigfish": Game((1, 40), (0, 40), timeout=6000, symmetric=True),
    "bossfight": Game((0.5, 13), (0.5, 13), timeout=4000, symmetric=True),
    "caveflyer": Game((3.5, 12), (2, 13.4), extra_modes=("memory",), exploration_level=1259048185),
    "chaser": Game((0.5, 13), (0.5, 14.2), extra_modes=("extreme",), symmetric=True),
    "climber": Game((2, 12.6), (1, 12.6), exploration_level=1561126160, symmetric=True),
    "coinrun": Game((5, 10), (5, 10), exploration_level=1949448038),
    "dodgeball": Game((1.5, 19), (1.5, 19), extra_modes=("extreme", "memory"), symmetric=True),
    "fruitbot": Game((-1.5, 32.4), (-0.5, 27.2), symmetric=True),
    "heist": Game((3.5, 10), (2, 10), extra_modes=("memory",), exploration_level=876640971, symmetric=True),
    "jumper": Game((1, 10), (1, 10), 1000, ("memory",), 1434825276, symmetric=True, memory_timeout=2000),
    "leaper": Game((1.5, 10), (1.5, 10), 500, extra_modes=("extreme",), exploration_level=1318677581, symmetric=True),
    "maze": Game((5, 10), (4, 10), 500, extra_modes=("memory",), exploration_level=158988835, symmetric=True),
    "miner": Game((1.5, 13), (1.5, 20), extra_modes=("memory",)),
    "ninja": Game((3.5, 10), (2, 10), exploration_level=1123500215),
    "plunder": Game((4.5, 30), (3, 30), timeout=4000),
    "starpilot": Game((2.5, 64), (1.5, 35), extra_modes=("extreme",)),
}


def names_several_games(name: str) -> bool:
    """
    Whether it is ``all``, or games joined by ``+`` or by commas. One known game is enough,
    so that a mistake in another can be named.

    >>> [names_several_games(name) for name in ("all", "maze+heist", "maze, hiest", "maze", "c++")]
    [True, True, True, False, False]
    """
    parts = games_named(name)
    return len(parts) > 1 and any(part in GAMES for part in parts)


def games_named(name: str) -> list[str]:
    if name.lower() == ALL_GAMES:
        return list(GAMES)
    return [part.strip().lower() for part in re.split("[+,]", name) if part.strip()]
