"""A player that explores less than its model did in training."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.checks import check_number
from sb3_fruitbot.evaluation.players import Memory, Observations, Player


class TemperaturePlayer(Player):
    """
    Divides the logits by a temperature. Below 1, it drops most of the noise that training needed, and keeps enough
    not to get stuck as greedy play can.

    :param temperature: At 1 it changes nothing
    """

    def __init__(self, temperature: float = 0.33) -> None:
        self.temperature = check_number("temperature", temperature, 0.01, 100)

    def setup(self, env: VecEnv) -> None:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"TemperaturePlayer needs discrete actions, not {self.action_space}")

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        probabilities = super().act(observations, memories).astype(np.float64)
        return (probabilities / probabilities.max(axis=1, keepdims=True)) ** (1 / self.temperature)
