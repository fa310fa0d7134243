"""Objectives that teach a network what it controls and what comes of it, long before the returns could."""

from collections.abc import Callable

import numpy as np
import torch as th
from stable_baselines3.common.preprocessing import preprocess_obs
from torch import nn

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.networks import PlayerCenteredCNN, SymmetricCNN
from sb3_fruitbot.networks.reflection import Reflection, Reflections, of_layer
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.look_ahead import LookAhead, count_actions, windows
from sb3_fruitbot.ppo.objectives import Objective, PolicyOutput
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate

#: torch's cross-entropy leaves out samples of this class.
_UNKNOWN = -100
_N_EVENTS = 3
#: Multiplies the entropy of a location, so that it settles on one cell.
_SPREAD_COST = 0.01
#: It is the number of gradient steps that finds the character, more than the number of samples.
_WARM_UP_BATCH_SIZE = 64


class PredictLastAction(Objective):
    """
    Name the action that led to this observation, which takes finding the character in a stack of frames.
    A ``PlayerCenteredCNN`` must name it from the cells that it takes for the character, and so learns where that is.

    :param weight: Multiplies its terms in the loss
    :param warm_up: On this many of the first steps, the layers that find the character are also trained for that alone.
        Beside the other losses, finding the character takes several times as long.
    """

    #: A buffer, so that a model that is fine-tuned does not warm up again.
    steps_warmed_up: th.Tensor

    def __init__(self, weight: float = 1.0, warm_up: int = 32_768) -> None:
        super().__init__(weight)
        self.warm_up = check_integer("warm_up", warm_up, 0)

    def setup(self, policy: ProcgenPolicyBase) -> None:
        extractor = policy.pi_features_extractor
        n_inputs = policy.mlp_extractor.latent_dim_pi
        if isinstance(extractor, PlayerCenteredCNN):
            n_inputs = extractor.locator.score.in_features
            self.register_buffer("steps_warmed_up", th.tensor(0))
        self.head = nn.Linear(n_inputs, count_actions(self, policy))

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        buffer = model.rollout_buffer
        actions = np.full(buffer.rewards.shape, _UNKNOWN)
        actions[1:] = np.where(buffer.episode_starts[1:], _UNKNOWN, buffer.actions[:-1, :, 0])
        return {"last_action": actions}

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        if output.location is None:
            return {"last_action_loss": self._error(output.latent_pi, batch)}
        _, log_probs, features = output.location
        entropy = -(log_probs.exp() * log_probs).sum(dim=1)
        return {"last_action_loss": self._error(features, batch), "location_spread_loss": _SPREAD_COST * entropy}

    def train_phase(self, model: PPOUpdate) -> None:
        policy = model.policy
        extractor = policy.pi_features_extractor
        if not isinstance(extractor, PlayerCenteredCNN) or self.weight == 0 or self.steps_warmed_up >= self.warm_up:
            return

        def loss_terms(batch: Batch) -> dict[str, th.Tensor]:
            images = preprocess_obs(batch.observations, policy.observation_space, policy.normalize_images)
            assert isinstance(images, th.Tensor)
            return {"loss": self._error(extractor.find(images).features, batch)}

        # The policy's optimiser would bring the momentum of the other losses, whose gradients are far larger.
        parameters = [*extractor.stem.parameters(), *extractor.locator.parameters(), *self.head.parameters()]
        optimizer_class: Callable[..., th.optim.Optimizer] = policy.optimizer_class
        optimizer = optimizer_class(parameters, lr=policy.optimizer.param_groups[0]["lr"], **policy.optimizer_kwargs)
        batches = (chunk for batch in model.minibatches() for chunk in batch.chunks(_WARM_UP_BATCH_SIZE))
        model.optimize(batches, loss_terms, optimizer)
        self.steps_warmed_up += model.rollout_buffer.buffer_size * model.n_envs

    def reflections(self, network: SymmetricCNN, actions: Reflection) -> Reflections:
        return of_layer(self.head, actions, network.cell_reflection)

    def _error(self, features: th.Tensor, batch: Batch) -> th.Tensor:
        actions = batch.targets["last_action"]
        return nn.functional.cross_entropy(self.head(features), actions, ignore_index=_UNKNOWN, reduction="none")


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
        self.head = LookAhead(policy, count_actions(self, policy), self.horizon, 128, _N_EVENTS * self.horizon)
        # Events are rare.
        nn.init.constant_(self.head.get_parameter("2.bias"), -2)

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        # A penalty for losing counts as a negative reward. The value that SB3 adds at a timeout is no reward.
        rewards = model.outcomes.shaped_rewards
        dones = model.outcomes.dones
        ends = windows(dones, self.horizon)
        in_episode = ends.cumsum(axis=-1) == ends
        events = windows(np.stack([rewards > 0, rewards < 0, dones], axis=-1), self.horizon) & in_episode[:, :, None]
        return {
            "coming_actions": windows(model.rollout_buffer.actions[..., 0], self.horizon).astype(np.int64),
            "coming_events": np.maximum.accumulate(events, axis=-1).astype(np.float32),
            "is_in_rollout": windows(np.ones_like(dones), self.horizon).astype(np.float32),
        }

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        logits = self.head.predict(output.latent_pi, batch.targets["coming_actions"]).unflatten(1, (_N_EVENTS, self.horizon))
        losses = nn.functional.binary_cross_entropy_with_logits(logits, batch.targets["coming_events"], reduction="none")
        return {"event_loss": (losses.sum(dim=1) * batch.targets["is_in_rollout"]).mean(dim=1)}

    def reflections(self, network: SymmetricCNN, actions: Reflection) -> Reflections:
        return self.head.reflections(network, actions, Reflection.unchanged(_N_EVENTS * self.horizon))
