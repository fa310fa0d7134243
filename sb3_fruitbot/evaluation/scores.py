"""Statistics of a set of episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sb3_fruitbot.intervals import confidence_interval, format_interval
from sb3_fruitbot.tasks.base import Task
from sb3_fruitbot.tasks.episode import Episode


@dataclass(repr=False)
class Score:
    """
    Episodes on one range of levels.

    :param label: ``training``, ``validation``, ``unseen``, ``test`` or ``requested``
    :param config: The task that was played, with its ``game``, ``distribution_mode`` and ``levels``
    """

    label: str
    config: Task
    episodes: list[Episode]

    @property
    def returns(self) -> list[float]:
        return [episode.score for episode in self.episodes]

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))

    @property
    def ci95(self) -> tuple[float, float] | None:
        return confidence_interval(self.returns)

    def statistics(self) -> dict[str, Any]:
        count = len(self.episodes)
        return {
            "label": self.label,
            "start_level": self.config.levels.start,
            "num_levels": len(self.config.levels),
            "n_episodes": count,
            "mean_return": self.mean_return,
            "ci95": self.ci95,
            "interquartile_mean": float(np.sort(self.returns)[count // 4 : count - count // 4].mean()),
            "mean_frames": float(np.mean([episode.frames for episode in self.episodes])),
            **self.config.statistics(self.episodes),
        }

    def __repr__(self) -> str:
        return (
            f"Score on {self.label} {self.config.describe()}: {self.mean_return:.2f} "
            f"(95% interval {format_interval(self.ci95)}; {len(self.episodes)} episodes)"
        )
