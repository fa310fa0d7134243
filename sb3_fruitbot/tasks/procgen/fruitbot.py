"""What FruitBot's rewards tell of an episode."""

import numpy as np

from sb3_fruitbot.tasks.episode import Episode

_OTHER_FOOD_COST = 4
_PRESENT_REWARD = 10


def count_food(episode: Episode) -> tuple[int, int]:
    """The fruit (+1) and other food (-4) that the rewards imply."""
    rewards = np.array(episode.rewards)
    if episode.completed:
        rewards[-1] -= _PRESENT_REWARD * max(1, round(rewards[-1] / _PRESENT_REWARD))
    other_food = int(np.ceil(-rewards[rewards < 0] / _OTHER_FOOD_COST).sum())
    return int(rewards.sum()) + _OTHER_FOOD_COST * other_food, other_food
