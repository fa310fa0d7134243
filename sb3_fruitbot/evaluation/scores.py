"""Statistics of a set of episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from sb3_fruitbot.evaluation.episodes import Episode
from sb3_fruitbot.games.setup import GymConfig
from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.games import GAMES

_OTHER_FOOD_COST = 4
_PRESENT_REWARD = 10


def confidence_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean, or ``None`` for fewer than two values."""
    if len(values) < 2:
        return None
    mean, margin = float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return mean - margin, mean + margin


def format_interval(interval: Sequence[float] | None) -> str:
    return "n/a" if interval is None else f"{interval[0]:.2f} to {interval[1]:.2f}"


def count_food(episode: Episode) -> tuple[int, int]:
    """The fruit (+1) and other food (-4) that a FruitBot episode's rewards imply."""
    rewards = np.array(episode.rewards)
    if episode.completed:
        rewards[-1] -= _PRESENT_REWARD * max(1, round(rewards[-1] / _PRESENT_REWARD))
    other_food = int(np.ceil(-rewards[rewards < 0] / _OTHER_FOOD_COST).sum())
    return int(rewards.sum()) + _OTHER_FOOD_COST * other_food, other_food


@dataclass
class Score:
    """
    Episodes on one range of levels.

    :param label: ``training``, ``validation``, ``unseen``, ``test`` or ``requested``
    :param config: The game, its mode and the levels that were played
    """

    label: str
    config: GameConfig | GymConfig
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
        statistics = {
            "label": self.label,
            "start_level": self.config.levels.start,
            "num_levels": len(self.config.levels),
            "n_episodes": len(self.episodes),
            "mean_return": self.mean_return,
            "ci95": self.ci95,
            "interquartile_mean": float(stats.trim_mean(self.returns, 0.25)),
            "mean_frames": float(np.mean([episode.frames for episode in self.episodes])),
        }
        if isinstance(self.config, GymConfig):
            for name in self.episodes[0].metrics:
                values = [episode.metrics[name] for episode in self.episodes]
                statistics.update({name: float(np.mean(values)), f"{name}_ci95": confidence_interval(values)})
            return {**statistics, "stages": self.config.stages}
        game = GAMES[self.config.game]
        low, high = {"easy": game.easy_range, "hard": game.hard_range}.get(self.config.distribution_mode, (0, math.nan))
        statistics["normalized_score"] = None if math.isnan(high) else (self.mean_return - low) / (high - low)
        statistics["completion_rate"] = float(np.mean([bool(episode.completed) for episode in self.episodes]))
        if self.config.game == "fruitbot":
            fruit, other_food = np.mean([count_food(episode) for episode in self.episodes], axis=0).tolist()
            crashes = float(np.mean([bool(episode.crashed) for episode in self.episodes]))
            statistics.update(fruit=fruit, other_food=other_food, crashes=crashes)
        return statistics

    def __str__(self) -> str:
        return (
            f"Score on {self.label} {self.config.describe()}: {self.mean_return:.2f} "
            f"(95% interval {format_interval(self.ci95)}; {len(self.episodes)} episodes)"
        )
