"""Phasic policy gradient (Cobbe et al. 2021, https://arxiv.org/abs/2009.04416)."""

from typing import Any

import psutil
import torch as th
from gymnasium import spaces
from stable_baselines3.common.utils import update_learning_rate
from torch import nn

from sb3_fruitbot.algorithms.batches import Batch
from sb3_fruitbot.algorithms.losses import categorical_divergence
from sb3_fruitbot.algorithms.objectives import Objective, PolicyOutput
from sb3_fruitbot.algorithms.ppo import ProcgenPPO
from sb3_fruitbot.algorithms.update import check_finite
from sb3_fruitbot.lookup import dotted_path, parse_parts
from sb3_fruitbot.networks.value_heads import CriticBatch
from sb3_fruitbot.validation import check_integer, check_number


class AuxiliaryValue(Objective):
    """The value head on the actor's features. It is an objective so that it is saved with the policy. Saved models name it."""

    def setup(self, policy: Any) -> None:
        self.head = nn.Linear(policy.mlp_extractor.latent_dim_pi, 1)

    def forward(self, policy: Any, batch: Batch, output: PolicyOutput) -> dict[str, th.Tensor]:
        return {}


class ProcgenPPG(ProcgenPPO):
    """
    PPO in which the critic does not train the actor's features. Every so often an auxiliary phase does, on all the frames
    since the last one, while it holds the policy in place. Other arguments are those of SB3's ``PPO``.

    With ``share_features_extractor=False`` this is the paper's pair of networks, and otherwise its single network.

    :param n_policy_updates: Rollouts between auxiliary phases
    :param n_aux_epochs: Passes over their frames
    :param aux_batch_size: Size of a minibatch in those
    :param clone_coef: Weight of the divergence from the policy as it was before the phase
    """

    policy: Any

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
        parts = parse_parts("objectives", self.policy_kwargs.get("objectives"))
        if AuxiliaryValue not in [part.load() for part in parts]:
            objectives = [*({part.name: part.kwargs} for part in parts), dotted_path(AuxiliaryValue)]
            self.policy_kwargs = {**self.policy_kwargs, "objectives": objectives}
        super()._setup_model()
        policy = self.policy
        self._aux_optimizer = policy.optimizer_class(policy.parameters(), lr=self.lr_schedule(1), **policy.optimizer_kwargs)
        self._rollouts: list[tuple[th.Tensor, th.Tensor]] = []

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        needed = self.n_policy_updates * self.rollout_buffer.observations.nbytes
        if needed > (memory := psutil.virtual_memory().total):
            raise ValueError(
                f"{self.n_policy_updates} rollouts need {needed / 2**30:,.1f} GiB of memory, and this machine has "
                f"{memory / 2**30:,.1f} GiB. Lower n_policy_updates, n_envs or n_steps"
            )
        return super()._setup_learn(*args, **kwargs)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_aux_optimizer", "_rollouts"]

    def _evaluate(self, batch: Batch) -> PolicyOutput:
        return self.policy.evaluate_batch(batch, detach_critic=self.policy.share_features_extractor)

    def train(self) -> None:
        buffer = self.rollout_buffer
        observations, returns = (
            th.tensor(part).transpose(0, 1).flatten(0, 1) for part in (buffer.observations, buffer.returns)
        )
        self._rollouts.append((observations, returns))
        super().train()
        if len(self._rollouts) >= self.n_policy_updates:
            with self.policy.updating(self, is_new_rollout=False):
                self._auxiliary_phase()
            self._rollouts.clear()

    def auxiliary_terms(self, batch: Batch) -> dict[str, th.Tensor]:
        """As ``loss_terms``, for the auxiliary phase. ``batch.targets["log_probs"]`` is the policy from before it."""
        policy, output = self.policy, self._evaluate(batch)
        (auxiliary,) = (objective for objective in policy.objectives if isinstance(objective, AuxiliaryValue))
        errors = (auxiliary.head(output.latent_pi).flatten() - batch.returns).square()
        critic = policy.value_net.loss(CriticBatch(output.latent_vf, output.values, batch.returns, batch.old_values, None))
        divergence = categorical_divergence(batch.targets["log_probs"], output.distribution.logits)
        loss = (errors + critic) / 2 + self.clone_coef * divergence
        return {"aux_value_loss": errors, "aux_critic_loss": critic, "aux_kl": divergence, "loss": loss}

    def _auxiliary_phase(self) -> None:
        rollouts = [self._with_present_policy(*rollout) for rollout in self._rollouts]
        update_learning_rate(self._aux_optimizer, self.lr_schedule(self._current_progress_remaining))
        size = len(rollouts[0].mask)
        history = []
        for _ in range(self.n_aux_epochs):
            for samples in th.randperm(size * len(rollouts)).split(self.aux_batch_size):
                # Joining the rollouts into one would take their memory twice.
                parts = [rollout.select(samples[samples // size == index] % size) for index, rollout in enumerate(rollouts)]
                names, means, _ = self._clipped_gradients(self.auxiliary_terms, self._joined(parts))
                check_finite(means, self)
                self._aux_optimizer.step()
                history.append(means)
        for name, mean in zip(names[:-1], th.stack(history).mean(dim=0).tolist(), strict=False):
            self.logger.record(f"train/{name}", mean)

    @th.no_grad()
    def _with_present_policy(self, observations: th.Tensor, returns: th.Tensor) -> Batch:
        zeros = th.zeros_like(returns)
        rollout = Batch(observations, zeros.long(), zeros, zeros, zeros, returns, zeros == 0, {})
        chunks = rollout.chunks(self.policy.chunk_size or self.aux_batch_size)
        log_probs = [self._evaluate(self._joined([chunk])).distribution.logits.cpu() for chunk in chunks]
        return rollout._replace(targets={"log_probs": th.cat(log_probs)})

    def _joined(self, parts: list[Batch]) -> Batch:
        """One batch, on the model's device. The rollouts themselves stay off it."""
        fields = [th.cat(field).to(self.device) for field in zip(*(part[:-2] for part in parts), strict=True)]
        targets = {name: th.cat([part.targets[name] for part in parts]).to(self.device) for name in parts[0].targets}
        return Batch._make([*fields, targets, None])
