"""What the objectives that are given the coming actions have in common."""

import numpy as np
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.networks.reflection import Reflection, Reflections, of_layer
from sb3_fruitbot.networks.symmetric import SymmetricCNN
from sb3_fruitbot.ppo.objectives import Objective
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


class LookAhead(nn.Sequential):
    """
    A small network on the policy's latent and its coming actions.

    :param horizon: The number of those actions
    """

    def __init__(self, policy: ProcgenPolicyBase, n_actions: int, horizon: int, n_hidden: int, n_outputs: int) -> None:
        # The order in which the layers are made decides the weights that a seed gives.
        last = nn.Linear(n_hidden, n_outputs)
        first = nn.Linear(policy.mlp_extractor.latent_dim_pi + n_actions * horizon, n_hidden)
        super().__init__(first, nn.ReLU(), last)
        self.n_actions = n_actions
        self.n_hidden = n_hidden
        self.horizon = horizon

    def predict(self, latent: th.Tensor, actions: th.Tensor) -> th.Tensor:
        """:param actions: Shaped ``(batch, horizon)``"""
        return self(th.cat([latent, nn.functional.one_hot(actions, self.n_actions).flatten(1)], dim=1))

    def reflections(self, network: SymmetricCNN, actions: Reflection, outputs: Reflection) -> Reflections:
        first, _, last = self
        hidden = Reflection.of_halves(self.n_hidden)
        inputs = Reflection.joined(network.features_reflection, Reflection.unchanged(self.horizon).each_with(actions))
        return of_layer(first, hidden, inputs) | of_layer(last, outputs, hidden)


def windows(values: np.ndarray, length: int, start: int = 0) -> np.ndarray:
    """
    For each step, ``length`` values along a new last axis, with zeros after the rollout's end.

    >>> windows(np.array([1, 2, 3]), 2, start=1).tolist()
    [[2, 3], [3, 0], [0, 0]]

    :param start: How many steps later each window begins
    """
    padded = np.concatenate([values, np.zeros_like(values, shape=(start + length - 1, *values.shape[1:]))])
    return np.lib.stride_tricks.sliding_window_view(padded[start:], length, axis=0)


def count_actions(objective: Objective, policy: ProcgenPolicyBase) -> int:
    if not isinstance(policy.action_space, spaces.Discrete):
        raise ValueError(f"{type(objective).__name__} needs discrete actions, not {policy.action_space}")
    return int(policy.action_space.n)
