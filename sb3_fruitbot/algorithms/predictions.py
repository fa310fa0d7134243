"""Objectives that teach a network what it controls and what comes of it, long before the returns could."""

import numpy as np
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.algorithms.update import PPOUpdate
from sb3_fruitbot.networks import PlayerCenteredCNN
from sb3_fruitbot.policies.actor_critic import ProcgenPolicyBase
from sb3_fruitbot.policies.batch import Batch
from sb3_fruitbot.policies.objectives import Objective, PolicyOutput
from sb3_fruitbot.validation import check_integer

#: torch's cross-entropy leaves out samples of this class.
_UNKNOWN = -100
_N_EVENTS = 3
#: Multiplies the entropy of a location, so that it settles on one cell.
_SPREAD_COST = 0.01


class PredictLastAction(Objective):
    """
    Name the action that led to this observation, which takes finding the player in a stack of frames.
    A ``PlayerCenteredCNN`` must name it from the cells that it takes for the player, and that is how it learns where to look.

    :param weight: Multiplies its term in the loss
    """

    def setup(self, policy: ProcgenPolicyBase) -> None:
        extractor, n_inputs = policy.pi_features_extractor, policy.mlp_extractor.latent_dim_pi
        if isinstance(extractor, PlayerCenteredCNN):
            n_inputs = extractor.locator.score.in_features
        self.head = nn.Linear(n_inputs, _count_actions(self, policy))

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        buffer = model.rollout_buffer
        actions = np.full(buffer.rewards.shape, _UNKNOWN)
        actions[1:] = np.where(buffer.episode_starts[1:], _UNKNOWN, buffer.actions[:-1, :, 0])
        return {"last_action": actions}

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        location, actions = output.location, batch.targets["last_action"]
        logits = self.head(output.latent_pi if location is None else location.features)
        terms = {"last_action_loss": nn.functional.cross_entropy(logits, actions, ignore_index=_UNKNOWN, reduction="none")}
        if location is not None:
            terms["location_spread_loss"] = -_SPREAD_COST * (location.log_probs.exp() * location.log_probs).sum(dim=1)
        return terms


class PredictEvents(Objective):
    """
    Given the coming actions, say by which step a reward above zero, one below zero and the episode's end will have come.

    :param weight: Multiplies its term in the loss
    :param horizon: Steps to look ahead
    """

    def __init__(self, weight: float = 1.0, horizon: int = 12) -> None:
        super().__init__(weight)
        self.horizon = check_integer("horizon", horizon, 1, 1000)

    def setup(self, policy: ProcgenPolicyBase) -> None:
        self.n_actions = _count_actions(self, policy)
        last = nn.Linear(128, _N_EVENTS * self.horizon)
        # Events are rare.
        nn.init.constant_(last.bias, -2)
        n_inputs = policy.mlp_extractor.latent_dim_pi + self.n_actions * self.horizon
        self.head = nn.Sequential(nn.Linear(n_inputs, 128), nn.ReLU(), last)

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        # A penalty for losing counts as a negative reward. The value that SB3 adds at a timeout is no reward.
        buffer, rewards, dones = model.rollout_buffer, model.outcomes.shaped_rewards, model.outcomes.dones
        ends = self._windows(dones)
        in_episode = ends.cumsum(axis=-1) == ends
        events = self._windows(np.stack([rewards > 0, rewards < 0, dones], axis=-1)) & in_episode[:, :, None]
        return {
            "coming_actions": self._windows(buffer.actions[..., 0]).astype(np.int64),
            "coming_events": np.maximum.accumulate(events, axis=-1).astype(np.float32),
            "is_in_rollout": self._windows(np.ones_like(dones)).astype(np.float32),
        }

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        actions = nn.functional.one_hot(batch.targets["coming_actions"], self.n_actions).flatten(1)
        logits = self.head(th.cat([output.latent_pi, actions], dim=1)).unflatten(1, (_N_EVENTS, self.horizon))
        losses = nn.functional.binary_cross_entropy_with_logits(logits, batch.targets["coming_events"], reduction="none")
        return {"event_loss": (losses.sum(dim=1) * batch.targets["is_in_rollout"]).mean(dim=1)}

    def _windows(self, values: np.ndarray) -> np.ndarray:
        """Each step's value and the next ones along a new last axis, with zeros after the rollout's end."""
        padded = np.concatenate([values, np.zeros_like(values, shape=(self.horizon - 1, *values.shape[1:]))])
        return np.lib.stride_tricks.sliding_window_view(padded, self.horizon, axis=0)


def _count_actions(objective: Objective, policy: ProcgenPolicyBase) -> int:
    if not isinstance(policy.action_space, spaces.Discrete):
        raise ValueError(f"{type(objective).__name__} needs discrete actions, not {policy.action_space}")
    return int(policy.action_space.n)
