"""Loss terms that are added to PPO's own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.algorithms.batches import Batch
from sb3_fruitbot.algorithms.losses import drac_loss
from sb3_fruitbot.lookup import Part
from sb3_fruitbot.validation import check_number


class PolicyOutput(NamedTuple):
    """
    A policy's forward pass on a batch.

    :param latent_pi: What the action layer reads
    :param latent_vf: What the value head reads
    :param distribution: The torch distribution over actions
    """

    latent_pi: th.Tensor
    latent_vf: th.Tensor
    values: th.Tensor
    distribution: Any
    log_prob: th.Tensor
    entropy: th.Tensor | None


class Objective(nn.Module):
    """
    Base of the objectives that ``policy_kwargs`` lists under ``objectives``. It is a part of the policy, so its layers are
    trained and saved with it.

    :param weight: Multiplies its terms in the loss. They are logged without it.
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = check_number("An objective's weight", weight)

    def setup(self, policy: Any) -> None:
        """Make any layers, whose sizes may follow from the policy's. Keep no reference to it."""

    def targets(self, model: Any) -> dict[str, np.ndarray]:
        """Arrays shaped ``(steps, envs, ...)``, made once from ``model.rollout_buffer``. Each batch carries its rows."""
        return {}

    def forward(self, policy: Any, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        """Named loss terms, each with one value per sample or one for the batch."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(policy, batch, output)")


class FunctionObjective(Objective):
    """An objective that is only a ``forward`` function."""

    def __init__(self, function: Callable[..., dict[str, th.Tensor]], weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(weight)
        self.function, self.kwargs = function, kwargs

    def forward(self, policy: Any, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        return self.function(policy, batch, output, **self.kwargs)


class DrAC(Objective):
    """PPO sees the real frames, and the policy's augmentation enters only through :func:`drac_loss`."""

    def setup(self, policy: Any) -> None:
        if not (policy.augmentation.names and isinstance(policy.action_space, spaces.Discrete)):
            raise ValueError("drac_coef needs an augmentation and discrete actions")

    def forward(self, policy: Any, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        observations, action_map = policy.augment(batch)
        augmented = policy.evaluate_batch(batch._replace(observations=observations))
        log_probs = augmented.distribution.logits.gather(1, action_map)
        return {"drac_loss": drac_loss(output.distribution.logits, output.values, log_probs, augmented.values)}


def make_objective(part: Part) -> Objective:
    found = part.load()
    if not isinstance(found, type):
        return FunctionObjective(found, **part.kwargs)
    if not issubclass(found, Objective):
        raise ValueError(f"The objective {part.name} must be a function, or a subclass of sb3_fruitbot.Objective")
    return found(**part.kwargs)
