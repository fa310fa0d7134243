"""Ranges of levels, and which are for training, validation and testing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

#: The engines hold level numbers in signed 32-bit integers, so every level is below this.
N_LEVELS = 2**31 - 1
N_HELD_OUT_LEVELS = 1000
#: The fewest levels that a run is tested on, unless it asks for fewer.
MIN_TEST_LEVELS = 100
FIRST_TEST_LEVEL = 200
FIRST_VALIDATION_LEVEL = 1_000_000_000
#: The label of levels that training could have drawn, and almost surely did not.
FRESH = "fresh"
FRESH_NOTE = (
    "Training draws from about two billion levels, and none is held out. "
    "A fresh level is one of those, and is very unlikely to have come up in training."
)


@dataclass(frozen=True)
class Levels(Sequence[int]):
    """
    A range of level numbers in one game and mode. The same number gives an unrelated level in any other.

    >>> maze = Levels("maze", "easy", 0, 200)
    >>> maze.overlap(maze.at(150, 100)).describe(), len(maze.overlap(Levels("heist", "easy", 0, 200)))
    ('levels 150-199', 0)

    :param game: ``None`` if it is not known. Such levels overlap those of every game and mode.
    :param mode: Procgen's distribution mode, or a stage of Mario
    :param start: The first level. In a game without levels, an episode's seed stands for one.
    :param stop: The level after the last
    """

    game: str | None
    mode: str | None
    start: int
    stop: int

    @property
    def numbers(self) -> range:
        return range(self.start, self.stop)

    @property
    def is_unlimited(self) -> bool:
        """Whether these are all levels, or so nearly all that no range is left to hold out."""
        return self.stop == N_LEVELS and self.start < N_HELD_OUT_LEVELS

    def at(self, start: int, count: int) -> "Levels":
        """Other levels of the same game and mode."""
        return replace(self, start=start, stop=start + count)

    def is_comparable(self, other: "Levels") -> bool:
        """Whether a number may mean the same level in both."""
        if self.game is None or other.game is None:
            return True
        return (self.game, self.mode) == (other.game, other.mode)

    def overlap(self, other: "Levels") -> "Levels":
        """The levels that are in both ranges. An empty range is false."""
        if not self.is_comparable(other):
            return self[:0]
        return replace(self, start=max(self.start, other.start), stop=min(self.stop, other.stop))

    def describe(self, unit: str = "level") -> str:
        if len(self) == 1:
            return f"{unit} {self.start}"
        return f"{unit}s {self.start}-{self.stop - 1}"

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers)

    def __contains__(self, level: object) -> bool:
        return level in self.numbers

    @overload
    def __getitem__(self, index: int) -> int: ...

    @overload
    def __getitem__(self, index: slice) -> "Levels": ...

    def __getitem__(self, index: int | slice) -> "int | Levels":
        if not isinstance(index, slice):
            return self.numbers[index]
        if index.step not in (None, 1):
            raise ValueError("A range of levels has no gaps, so it takes no step")
        part = self.numbers[index]
        return self.at(part.start, len(part))


#: What a model that records nothing of its training is taken to have seen.
ASSUMED_TRAINING_LEVELS = Levels(None, None, 0, 200)


@dataclass(frozen=True)
class Split:
    """
    The levels that a model is scored on, in one game and mode.

    :param train: Those of its latest training there; ``None`` if it had none
    :param validation: ``None`` if training left no room for them
    :param test: The same
    :param is_fresh: Whether it trained on unlimited levels, so that the other two are not strictly held out
    """

    train: Levels | None
    validation: Levels | None
    test: Levels | None
    is_fresh: bool = False

    @classmethod
    def around(cls, played: Levels, seen: Sequence[Levels], first_test_level: int = FIRST_TEST_LEVEL) -> "Split":
        """
        Place the held-out ranges at their usual levels, or else clear of training.

        :param played: Any levels of the game and mode that is played
        :param seen: All that the model has trained on, the latest first
        :param first_test_level: The usual place of the test levels
        """
        seen = [levels for levels in seen if levels.is_comparable(played)]
        train = next((levels for levels in seen if levels.game is not None), None)
        limited = [levels for levels in seen if not levels.is_unlimited]
        is_fresh = len(limited) < len(seen)
        test = _first_free_range(played, first_test_level, limited)
        if train is None and (is_fresh or test is None):
            longest = max(seen, key=len)
            train = played.at(longest.start, len(longest))
        if test is None:
            return cls(train, None, None)
        return cls(train, _first_free_range(played, FIRST_VALIDATION_LEVEL, [*limited, test]), test, is_fresh)


def _first_free_range(played: Levels, preferred_start: int, taken: list[Levels]) -> Levels | None:
    for start in (preferred_start, *(levels.stop for levels in taken), 0):
        candidate = played.at(start, N_HELD_OUT_LEVELS)
        if candidate.stop <= N_LEVELS and not any(candidate.overlap(levels) for levels in taken):
            return candidate
    return None
