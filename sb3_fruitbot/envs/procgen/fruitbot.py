"""What FruitBot's rewards tell of an episode."""

from collections.abc import Sequence

import numpy as np

from sb3_fruitbot.envs.episode import Episode

_OTHER_FOOD_COST = 4
_PRESENT_REWARD = 10
#: A level has 10 to 19.
_MEAN_FRUIT = 14.5


def count_presents(episode: Episode) -> int:
    if not episode.completed:
        return 0
    return max(1, round(episode.rewards[-1] / _PRESENT_REWARD))


def count_food(episode: Episode) -> tuple[int, int]:
    """The fruit (+1) and other food (-4) that the rewards imply."""
    rewards = np.array(episode.rewards)
    rewards[-1] -= _PRESENT_REWARD * count_presents(episode)
    other_food = int(np.ceil(-rewards[rewards < 0] / _OTHER_FOOD_COST).sum())
    return int(rewards.sum()) + _OTHER_FOOD_COST * other_food, other_food


def points_lost(episodes: Sequence[Episode]) -> dict[str, float]:
    """The mean points that an episode lost to each cause, compared with taking an average level's fruit and both presents."""
    fruit, other_food = np.mean([count_food(episode) for episode in episodes], axis=0).tolist()
    presents = np.array([count_presents(episode) for episode in episodes])
    return {
        "lost_to_missed_fruit": _MEAN_FRUIT - fruit,
        "lost_to_other_food": _OTHER_FOOD_COST * other_food,
        "lost_to_crashes": 2 * _PRESENT_REWARD * float(np.mean(presents == 0)),
        "lost_to_second_present": _PRESENT_REWARD * float(np.mean(presents == 1)),
    }
