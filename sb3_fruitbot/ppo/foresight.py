"""An objective that teaches a network how its actions change what it sees."""

import numpy as np
import torch as th
from torch import nn

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.networks.reflection import Reflection, Reflections
from sb3_fruitbot.networks.symmetric import SymmetricCNN
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.look_ahead import LookAhead, count_actions, windows
from sb3_fruitbot.ppo.objectives import Objective, PolicyOutput
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate

#: The features' change is predicted over this many steps.
_FEATURE_STEPS = 2


class PredictChanges(Objective):
    """
    Given the coming actions, say how the critic's value and the extractor's features will change. The idea is that of MuZero
    (Schrittwieser et al. 2020, https://arxiv.org/abs/1911.08265) and SPR (Schwarzer et al. 2021, https://arxiv.org/abs/2007.05929).

    :param weight: Multiplies its terms in the loss
    :param horizon: Steps over which the value is predicted
    """

    reads_rollout_features = True

    def __init__(self, weight: float = 1.0, horizon: int = 6) -> None:
        super().__init__(weight)
        self.horizon = check_integer("horizon", horizon, _FEATURE_STEPS, 1000)

    def setup(self, policy: ProcgenPolicyBase) -> None:
        self.head = LookAhead(policy, count_actions(self, policy), self.horizon, 256, self.horizon + policy.features_dim)

    def targets(self, model: PPOUpdate) -> dict[str, np.ndarray]:
        buffer = model.rollout_buffer
        dones = model.outcomes.dones
        ends = windows(dones, self.horizon)
        # Whether the episode reaches each of the coming steps, and whether it goes on after that step.
        is_reached = ends.cumsum(axis=-1) == ends
        goes_on = is_reached & ~ends
        is_in_rollout = windows(np.ones_like(dones), self.horizon, start=1)

        rewards = (windows(model.outcomes.shaped_rewards, self.horizon) * is_reached).cumsum(axis=-1)
        value_changes = rewards + windows(buffer.values, self.horizon, start=1) * goes_on - buffer.values[..., None]
        features = model.rollout_features()
        feature_changes = windows(features, 1, start=_FEATURE_STEPS)[..., 0] - features
        has_later_features = (goes_on & is_in_rollout)[..., _FEATURE_STEPS - 1]
        return {
            "changing_actions": windows(buffer.actions[..., 0], self.horizon).astype(np.int64),
            "value_changes": _in_own_units(value_changes, is_in_rollout),
            "has_later_value": is_in_rollout.astype(np.float32),
            "feature_changes": _in_own_units(feature_changes, has_later_features),
            "has_later_features": has_later_features.astype(np.float32),
        }

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        targets = batch.targets
        predicted = self.head.predict(output.latent_pi, targets["changing_actions"])
        of_values = nn.functional.huber_loss(predicted[:, : self.horizon], targets["value_changes"], reduction="none")
        of_features = nn.functional.huber_loss(predicted[:, self.horizon :], targets["feature_changes"], reduction="none")
        return {
            "value_change_loss": (of_values * targets["has_later_value"]).mean(dim=1),
            "feature_change_loss": of_features.mean(dim=1) * targets["has_later_features"],
        }

    def reflections(self, network: SymmetricCNN, actions: Reflection) -> Reflections:
        outputs = Reflection.joined(Reflection.unchanged(self.horizon), network.features_reflection)
        return self.head.reflections(network, actions, outputs)


def _in_own_units(changes: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Divided by the standard deviation of those that are known, so that one weight suits every game."""
    if not is_known.any():
        return np.zeros_like(changes, dtype=np.float32)
    return (changes / (changes[is_known].std() + 1e-6)).astype(np.float32)
