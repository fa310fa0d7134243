"""Loss terms that are added to PPO's own. They are parts of the policy, since they may have layers."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.common.checks import check_number
from sb3_fruitbot.common.lookup import Part
from sb3_fruitbot.networks.locator import Location
from sb3_fruitbot.networks.reflection import Reflection, Reflections
from sb3_fruitbot.networks.symmetric import SymmetricCNN
from sb3_fruitbot.ppo.batch import Batch

if TYPE_CHECKING:
    from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
    from sb3_fruitbot.ppo.update import PPOUpdate


class PolicyOutput(NamedTuple):
    """
    A policy's forward pass on a batch.

    :param latent_pi: What the action layer reads
    :param latent_vf: What the value head reads
    :param values: The critic's estimates
    :param distribution: The torch distribution over actions
    :param log_prob: Of the batch's actions
    :param entropy: Of the distribution, if it has a formula for that
    :param location: Where the character is, if the extractor is a ``PlayerCenteredCNN``
    """

    latent_pi: th.Tensor
    latent_vf: th.Tensor
    values: th.Tensor
    distribution: Any
    log_prob: th.Tensor
    entropy: th.Tensor | None
    location: Location | None = None


class Objective(nn.Module):
    """
    Base of the objectives that ``policy_kwargs`` lists under ``objectives``. It is a part of the policy, so its layers are
    trained and saved with it.

    :param weight: Multiplies its terms in the loss. They are logged without it.
    """

    #: Names of attributes that a resumed run needs besides the layers, such as a store, an optimiser or a count.
    training_state: Sequence[str] = ()
    #: Whether ``targets`` calls the model's ``rollout_features()``. They are then kept as the rollout is played.
    reads_rollout_features = False

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = check_number("An objective's weight", weight)

    def setup(self, policy: "ProcgenPolicyBase") -> None:
        """
        Make any layers, optimisers and stores.

        :param policy: Gives their sizes. Keep no reference to it.
        """

    def targets(self, model: "PPOUpdate") -> dict[str, np.ndarray]:
        """
        Arrays shaped ``(steps, envs, ...)``, made once per rollout. Each batch carries its rows of them.

        :param model: Its ``rollout_buffer`` and its ``outcomes`` hold the finished rollout
        """
        return {}

    def forward(self, policy: "ProcgenPolicyBase", batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        """
        Named loss terms, each with one value per sample or one for the batch.

        :param policy: The policy that is trained
        :param batch: A chunk of a minibatch
        :param output: The policy's forward pass on that chunk
        """
        if type(self).train_phase is Objective.train_phase:
            raise NotImplementedError(f"{type(self).__name__} must define forward(policy, batch, output), or train_phase")
        return {}

    def train_phase(self, model: "PPOUpdate") -> None:
        """
        Any work that follows PPO's epochs on each rollout.

        :param model: Offers ``rollout_batch()``, ``minibatches()``, ``optimize()`` and its ``logger``
        """

    def reflections(self, network: SymmetricCNN, actions: Reflection) -> Reflections:
        """
        Which of its weights are twins under a symmetric network. By default none are, which is always correct.

        :param network: Says how a mirror changes the features
        :param actions: How a mirror changes a vector with an entry for each action
        """
        return {}


class FunctionObjective(Objective):
    """An objective that is only a ``forward`` function."""

    def __init__(self, function: Callable[..., dict[str, th.Tensor]], weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(weight)
        self.function = function
        self.kwargs = kwargs

    def forward(self, policy: "ProcgenPolicyBase", batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        return self.function(policy, batch, output, **self.kwargs)


class DrAC(Objective):
    """PPO sees the real frames, and the policy's augmentation enters only through :func:`drac_loss`."""

    def setup(self, policy: "ProcgenPolicyBase") -> None:
        if not (policy.augmentation.names and isinstance(policy.action_space, spaces.Discrete)):
            raise ValueError("drac_coef needs an augmentation and discrete actions")

    def forward(self, policy: "ProcgenPolicyBase", batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        observations, action_map = policy.augment(batch)
        augmented = policy.evaluate_batch(batch._replace(observations=observations))
        log_probs = augmented.distribution.logits.gather(1, action_map)
        return {"drac_loss": drac_loss(output.distribution.logits, output.values, log_probs, augmented.values)}


def categorical_divergence(log_probs: th.Tensor, other_log_probs: th.Tensor) -> th.Tensor:
    """The Kullback-Leibler divergence of the first distribution from the other. Both have one column per action."""
    return (log_probs.exp() * (log_probs - other_log_probs)).sum(dim=-1)


def drac_loss(
    log_probs: th.Tensor, values: th.Tensor, augmented_log_probs: th.Tensor, augmented_values: th.Tensor
) -> th.Tensor:
    """
    The regularisers of DrAC (Raileanu et al. 2020, https://arxiv.org/abs/2006.12862): the policy and the value
    on an augmented frame are pulled towards those on the real one. The authors' code halves the squared error.
    """
    return categorical_divergence(log_probs.detach(), augmented_log_probs) + (values.detach() - augmented_values).square() / 2


def make_objective(part: Part) -> Objective:
    """The objective for one item of ``objectives``, which is a class, an instance or a function."""
    if part.is_a(Objective):
        return part.make()
    if isinstance(part.load(), type) or not callable(part.load()):
        raise ValueError(f"The objective {part.short_name} must be a function, or a subclass of sb3_fruitbot.Objective")
    return FunctionObjective(part.load(), **part.kwargs)
