"""
One PPO update for ``PPO`` and ``RecurrentPPO``.

With a linear critic and no augmentation it computes the stock gradients. It exists because the stock
``train()`` methods fix the loss and pass the whole minibatch through the network at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.utils import explained_variance

from sb3_fruitbot.algorithms.actor_critic import ProcgenPolicyBase
from sb3_fruitbot.algorithms.batches import Batch, Minibatches
from sb3_fruitbot.algorithms.losses import clipped_policy_loss
from sb3_fruitbot.algorithms.objectives import PolicyOutput
from sb3_fruitbot.networks.value_heads import CriticBatch

#: The names of the terms, their means followed by the gradient's norm, and the clipped gradients.
Gradients = tuple[list[str], th.Tensor, list[Any]]


class NonFiniteLossError(FloatingPointError):
    pass


class Coefficients(NamedTuple):
    """The settings that schedules and callbacks change between updates. Under a CUDA graph they are tensors."""

    clip_range: Any
    clip_range_vf: Any
    ent_coef: Any
    vf_coef: Any


class PPOUpdate:
    """The methods that replace ``train()``, in a subclass of ``PPO`` or ``RecurrentPPO``."""

    def train(self: Any) -> None:
        policy = self.policy
        history: list[list[th.Tensor]] = []
        self._update_learning_rate(policy.optimizer)
        coefficients = _coefficients(self)
        with policy.updating(self):
            reads = type(self).loss_terms, type(self)._evaluate, self.max_grad_norm, self.normalize_advantage
            compute_gradients = policy.graphed(self._compute_gradients, *reads)
            targets = {name: array for objective in policy.objectives for name, array in objective.targets(self).items()}
            minibatches = Minibatches(self.rollout_buffer, self.batch_size, targets)
            for epoch in range(self.n_epochs):
                policy.start_epoch(self, epoch)
                self._n_updates += 1
                history.append([])
                for batch in minibatches:
                    names, means, gradients = compute_gradients(batch, coefficients)
                    history[-1].append(means.clone())
                    if self.target_kl is not None and means[names.index("approx_kl")] > 1.5 * self.target_kl:
                        return _log(self, names, history, coefficients)
                    apply_gradients(self, gradients, means)
        _log(self, names, history, coefficients)

    def loss_terms(self: Any, batch: Batch, coefficients: Coefficients) -> dict[str, th.Tensor]:
        """Per sample, the ``loss`` that is minimised, and whatever else is to be logged under ``train/``."""
        policy: ProcgenPolicyBase = self.policy
        batch = policy.training_view(batch)
        output = self._evaluate(batch)
        log_ratio = output.log_prob - batch.old_log_prob
        critic = CriticBatch(output.latent_vf, output.values, batch.returns, batch.old_values, coefficients.clip_range_vf)
        terms = {
            "policy_gradient_loss": clipped_policy_loss(log_ratio, batch.advantages, coefficients.clip_range),
            "entropy_loss": output.log_prob if output.entropy is None else -output.entropy,
            "approx_kl": log_ratio.detach().expm1() - log_ratio.detach(),
            "clip_fraction": (log_ratio.detach().expm1().abs() > coefficients.clip_range).float(),
        }
        terms["value_loss"] = _checked("value_loss", policy.value_net.loss(critic), terms)
        if policy.takes_larger_value_loss:
            terms["value_loss"] = th.maximum(terms["value_loss"], policy.value_net.loss(critic._replace(clip_range=None)))
        loss = terms["policy_gradient_loss"] + coefficients.ent_coef * terms["entropy_loss"]
        loss = loss + coefficients.vf_coef * terms["value_loss"]
        for objective in policy.objectives:
            for name, term in objective(policy, batch, output).items():
                terms[name] = _checked(name, term, terms)
                loss = loss + objective.weight * term
        return {**terms, "loss": loss}

    def _evaluate(self: Any, batch: Batch) -> PolicyOutput:
        return self.policy.evaluate_batch(batch)

    def _compute_gradients(self: Any, batch: Batch, coefficients: Coefficients) -> Gradients:
        batch = batch.with_normalized_advantages() if self.normalize_advantage else batch
        return self._clipped_gradients(lambda chunk: self.loss_terms(chunk, coefficients), batch)

    def _clipped_gradients(self: Any, loss_terms: Callable[[Batch], dict[str, th.Tensor]], batch: Batch) -> Gradients:
        self.policy.zero_grad()
        n_samples = batch.mask.sum()
        totals: Any = 0
        for chunk in batch.chunks(self.policy.chunk_size):
            terms = loss_terms(chunk)
            per_sample = {name: th.where(chunk.mask, term, 0) for name, term in terms.items()}
            (per_sample["loss"].sum() / n_samples).backward()
            totals += th.stack([term.detach() for term in per_sample.values()]).sum(dim=1)
        parameters = list(self.policy.parameters())
        norm = th.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        return list(terms), th.cat([totals / n_samples, norm[None]]), [parameter.grad for parameter in parameters]


def _coefficients(model: Any) -> Coefficients:
    progress = model._current_progress_remaining
    clip_range_vf = model.clip_range_vf and float(model.clip_range_vf(progress))
    return Coefficients(float(model.clip_range(progress)), clip_range_vf, float(model.ent_coef), float(model.vf_coef))


def _checked(name: str, term: th.Tensor, others: dict[str, th.Tensor]) -> th.Tensor:
    if name in others or name == "loss":
        raise ValueError(f"An objective's term is named {name}, as another term is: rename it")
    if term.shape not in ((), shape := others["approx_kl"].shape):
        raise ValueError(f"The loss term {name} needs one value per sample, shaped {tuple(shape)}, not {tuple(term.shape)}")
    return term


def apply_gradients(model: PPO, gradients: list[Any], means: th.Tensor) -> None:
    # A GPU is not made to wait for this. There, the check comes once the update is over.
    if means.is_cpu:
        check_finite(means, model)
    for parameter, gradient in zip(model.policy.parameters(), gradients, strict=True):
        parameter.grad = gradient
    model.policy.optimizer.step()


def check_finite(losses: th.Tensor, model: Any) -> None:
    if not losses.isfinite().all():
        raise NonFiniteLossError(f"The loss or its gradient is not finite at step {model.num_timesteps:,}")


def _log(model: Any, names: list[str], history: list[list[th.Tensor]], coefficients: Coefficients) -> None:
    """Record what SB3 does. ``history`` has the means of each minibatch in each epoch."""
    steps, buffer = th.stack([means for epoch in history for means in epoch]).cpu(), model.rollout_buffer
    check_finite(steps, model)
    logged = {
        **dict(zip(names, steps.mean(dim=0)[:-1].tolist(), strict=True)),
        "approx_kl": steps[-len(history[-1]) :, names.index("approx_kl")].mean().item(),
        "explained_variance": explained_variance(buffer.values.flatten(), buffer.returns.flatten()),
        "clip_range": coefficients.clip_range,
        "clip_range_vf": coefficients.clip_range_vf,
        "std": model.policy.log_std.exp().mean().item() if hasattr(model.policy, "log_std") else None,
    }
    for name, value in logged.items():
        if value is not None:
            model.logger.record(f"train/{name}", value)
    model.logger.record("train/n_updates", model._n_updates, exclude="tensorboard")
