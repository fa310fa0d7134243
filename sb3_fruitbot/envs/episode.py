"""The record of one played episode."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Episode:
    """
    :param level: In a game without levels, the episode's seed
    :param actions: In Procgen, the game's own action (0-14) on every frame; elsewhere, the agent's on every step
    :param rewards: The game's own reward on every frame
    :param crashed: Whether it ended before the level was completed or the time was up. Only Procgen tells this.
    :param metrics: Other figures of the game, such as Mario's last ``x_pos``
    """

    level: int
    actions: list[Any] = field(repr=False)
    rewards: list[float] = field(repr=False)
    completed: bool | None
    crashed: bool | None
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """The raw return."""
        return sum(self.rewards)

    @property
    def frames(self) -> int:
        return len(self.rewards)

    def to_dict(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "return": self.score,
            "frames": self.frames,
            "completed": self.completed,
            "actions": self.actions,
            **self.metrics,
        }
