"""Mixing random decisions into a model's play."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.lookup import Part
from sb3_fruitbot.evaluation.agent import Agent
from sb3_fruitbot.evaluation.players import Memory, Player


class RandomSharePlayer(Player):
    """:param share: The chance that a decision is replaced by one of the model's actions, drawn evenly"""

    def __init__(self, share: float) -> None:
        self.share = share

    def setup(self, env: VecEnv) -> None:
        if not isinstance(self.action_space, spaces.Discrete):
            raise ValueError(f"random_share needs a model with discrete actions, not {self.action_space}")

    def act(self, observations: np.ndarray, memories: Sequence[Memory]) -> np.ndarray:
        probabilities = super().act(observations, memories)
        n_actions = probabilities.shape[1]
        for row, memory in enumerate(memories):
            if memory.generator.random() < self.share:
                # One action, and not even weights, of which deterministic play would always take the first.
                probabilities[row] = np.eye(n_actions)[memory.generator.integers(n_actions)]
        return probabilities


def with_random_share(agent: Agent, share: float) -> Agent:
    return replace(agent, players=[*agent.players, Part("player", RandomSharePlayer, {"share": share})])
