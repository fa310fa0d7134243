"""Phasic policy gradient (Cobbe et al. 2021, https://arxiv.org/abs/2009.04416)."""

from collections.abc import Callable, Iterator
from typing import Any

import psutil
import torch as th
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.common.checks import check_integer, check_number
from sb3_fruitbot.common.lookup import as_list, dotted_path, parse_parts
from sb3_fruitbot.common.signals import stop_if_asked
from sb3_fruitbot.networks.value_heads import CriticBatch
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.objectives import Objective, PolicyOutput, categorical_divergence
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.ppo import ProcgenPPO
from sb3_fruitbot.ppo.replay import ReplayStore
from sb3_fruitbot.ppo.update import LossTerms


class AuxiliaryValue(Objective):
    """The value head on the actor's features. It is an objective so that it is saved with the policy. Saved models name it."""

    def setup(self, policy: ProcgenPolicyBase) -> None:
        self.head = nn.Linear(policy.mlp_extractor.latent_dim_pi, 1)

    def forward(self, policy: ProcgenPolicyBase, batch: Batch, output: PolicyOutput) -> LossTerms:
        return {}


class ProcgenPPG(ProcgenPPO):
    """
    PPO in which the critic does not train the actor's features. Every so often an auxiliary phase does, on all the frames
    since the last one, while it holds the policy in place and goes on training the objectives.
    Other arguments are those of :class:`ProcgenPPO`.

    With ``share_features_extractor=False`` this is the paper's pair of networks, and otherwise its single network.

    :param n_policy_updates: Rollouts between auxiliary phases
    :param n_aux_epochs: Passes over their frames
    :param aux_batch_size: Size of a minibatch in those
    :param clone_coef: Weight of the divergence from the policy as it was before the phase
    """

    training_state = ("store", "aux_optimizer")

    def __init__(
        self,
        *args: Any,
        n_policy_updates: int = 32,
        n_aux_epochs: int = 6,
        aux_batch_size: int = 1024,
        clone_coef: float = 1.0,
        **kwargs: Any,
    ) -> None:
        self.n_policy_updates = check_integer("n_policy_updates", n_policy_updates, 1)
        self.n_aux_epochs = check_integer("n_aux_epochs", n_aux_epochs, 1)
        self.aux_batch_size = check_integer("aux_batch_size", aux_batch_size, 1)
        self.clone_coef = check_number("clone_coef", clone_coef, 0)
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        if not (isinstance(self.observation_space, spaces.Box) and isinstance(self.action_space, spaces.Discrete)):
            raise ValueError("ProcgenPPG needs observations that are one array, and discrete actions")
        objectives = as_list(self.policy_kwargs.get("objectives"))
        if not any(part.is_a(AuxiliaryValue) for part in parse_parts("objectives", objectives)):
            objectives.append(dotted_path(AuxiliaryValue))
            self.policy_kwargs = {**self.policy_kwargs, "objectives": objectives}
        super()._setup_model()

    def setup_training(self) -> None:
        super().setup_training()
        self.store = ReplayStore(self.n_policy_updates * self.n_steps * self.n_envs)
        optimizer_class: Callable[..., th.optim.Optimizer] = self.policy.optimizer_class
        self.aux_optimizer = optimizer_class(self.policy.parameters(), lr=self.lr_schedule(1), **self.policy.optimizer_kwargs)

    def check_can_learn(self) -> None:
        needed = self.store.capacity * self.observation_space.low.nbytes  # type: ignore[attr-defined]
        memory = psutil.virtual_memory().total
        if needed > memory:
            raise ValueError(
                f"{self.n_policy_updates} rollouts need {needed / 2**30:,.1f} GiB of memory, and this machine has "
                f"{memory / 2**30:,.1f} GiB. Lower n_policy_updates, n_envs or n_steps"
            )

    def optimizers(self) -> list[th.optim.Optimizer]:
        return [*super().optimizers(), self.aux_optimizer]

    def phases(self) -> list[Callable[[], None]]:
        # The rollout is stored first, so that a run that is stopped within the policy phase still has it.
        return [self.store_rollout, *super().phases(), self.auxiliary_phase]

    def evaluate_batch(self, batch: Batch) -> PolicyOutput:
        return self.policy.evaluate_batch(batch, detach_critic=self.policy.share_features_extractor)

    def store_rollout(self) -> None:
        self.store.add(self.rollout_batch())

    def auxiliary_phase(self) -> None:
        """Once the store is full, minimise :meth:`auxiliary_terms` on its samples, and empty it."""
        if len(self.store) == self.store.capacity:
            self.optimize(self._auxiliary_batches(), self.auxiliary_terms, self.aux_optimizer)
            self.store.clear()

    def auxiliary_terms(self, batch: Batch) -> LossTerms:
        """
        As ``loss_terms``, for the auxiliary phase. Without the objectives, each phase would undo what they had taught.

        :param batch: Its ``targets["log_probs"]`` is the policy from before the phase
        """
        output = self.evaluate_batch(batch)
        (auxiliary,) = (objective for objective in self.policy.objectives if isinstance(objective, AuxiliaryValue))
        errors = (auxiliary.head(output.latent_pi).flatten() - batch.returns).square()
        critic = CriticBatch(output.latent_vf, output.values, batch.returns, batch.old_values, None)
        critic_loss = self.policy.value_net.loss(critic)
        divergence = categorical_divergence(batch.targets["log_probs"], output.distribution.logits)
        loss = (errors + critic_loss) / 2 + self.clone_coef * divergence
        terms = {"aux_value_loss": errors, "aux_critic_loss": critic_loss, "aux_kl": divergence, "loss": loss}
        return self.with_objectives(terms, batch, output, prefix="aux_")

    def _auxiliary_batches(self) -> Iterator[Batch]:
        log_probs = self._present_log_probs()
        for _ in range(self.n_aux_epochs):
            for indices in th.randperm(len(self.store)).split(self.aux_batch_size):
                batch = self.store.select(indices)
                yield batch._replace(targets={**batch.targets, "log_probs": log_probs[indices]})

    @th.no_grad()
    def _present_log_probs(self) -> th.Tensor:
        log_probs = []
        for indices in th.arange(len(self.store)).split(self.policy.chunk_size or self.aux_batch_size):
            stop_if_asked()
            output = self.evaluate_batch(self.store.select(indices).to(self.device))
            log_probs.append(output.distribution.logits.cpu())
        return th.cat(log_probs)
