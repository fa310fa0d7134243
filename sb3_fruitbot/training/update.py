"""
One PPO update for ``PPO`` and ``RecurrentPPO``.

With a linear critic and no augmentation it computes the stock gradients. It exists because the stock
``train()`` methods fix the value loss and pass the whole minibatch through the network at once.
"""

import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch as th
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.utils import explained_variance

from sb3_fruitbot.networks.value_heads import NormalizedValueHead
from sb3_fruitbot.training.advantages import recompute_advantages
from sb3_fruitbot.training.batches import Batch
from sb3_fruitbot.training.losses import clipped_policy_loss, drac_loss, squared_value_loss
from sb3_fruitbot.training.policy_base import ProcgenPolicyBase


class NonFiniteLossError(FloatingPointError):
    pass


class PPOUpdate:
    """The epochs of gradient steps on one rollout."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.policy: ProcgenPolicyBase = model.policy
        progress = model._current_progress_remaining
        self.clip_range = model.clip_range(progress)
        self.clip_range_vf = None if model.clip_range_vf is None else model.clip_range_vf(progress)
        if self.clip_range_vf is not None and self.policy.value_head == "gmm":
            warnings.warn("clip_range_vf has no effect on a gmm critic, which is trained by likelihood", stacklevel=2)
        self.mirrored_actions: Sequence[int] | None = None
        if "flip" in self.policy.augmentation.names and model.env.has_attr("mirrored_actions"):
            self.mirrored_actions = model.env.get_attr("mirrored_actions", 0)[0]
        self.history: dict[str, list[th.Tensor]] = defaultdict(list)

    def run(self) -> None:
        model = self.model
        self.policy.set_training_mode(True)
        model._update_learning_rate(self.policy.optimizer)
        if isinstance(self.policy.value_net, NormalizedValueHead):
            self.policy.value_net.observe(th.as_tensor(model.rollout_buffer.returns, device=model.device))
        for epoch in range(model.n_epochs):
            if epoch > 0 and self.policy.recompute_advantages:
                recompute_advantages(model)
            model._n_updates += 1
            self.history["approx_kl"].clear()
            if not all(self.step(Batch.from_samples(samples)) for samples in model.rollout_buffer.get(model.batch_size)):
                break
        self.log()

    def step(self, batch: Batch) -> bool:
        """Take one gradient step, unless the policy has already moved further than ``target_kl`` allows."""
        model, optimizer = self.model, self.policy.optimizer
        n_samples = int(batch.mask.sum())
        if model.normalize_advantage and n_samples > 1:
            real = batch.advantages[batch.mask]
            batch.advantages = (batch.advantages - real.mean()) / (real.std() + 1e-8)
        if isinstance(model.action_space, spaces.Discrete):
            batch.actions = batch.actions.long().flatten()

        optimizer.zero_grad()
        totals: Any = 0
        for chunk in batch.chunks(self.policy.chunk_size):
            terms = self.loss_terms(chunk)
            (terms["loss"][chunk.mask].sum() / n_samples).backward()
            totals += th.stack([term.detach() for term in terms.values()])[:, chunk.mask].sum(dim=1)
        means = dict(zip(terms, totals / n_samples, strict=True))
        for name, mean in means.items():
            self.history[name].append(mean)

        if model.target_kl is not None and means["approx_kl"] > 1.5 * model.target_kl:
            return False
        gradient_norm = th.nn.utils.clip_grad_norm_(self.policy.parameters(), model.max_grad_norm)
        if not th.isfinite(means["loss"] + gradient_norm):
            raise NonFiniteLossError(f"The loss or its gradient is not finite at step {model.num_timesteps:,}")
        optimizer.step()
        return True

    def loss_terms(self, batch: Batch) -> dict[str, th.Tensor]:
        """Per sample, the ``loss`` and the quantities that SB3 logs, under their names there."""
        model, policy = self.model, self.policy
        if policy.augmentation.names and policy.drac_coef is None:
            observations, action_map = self.augment(batch)
            actions = batch.actions if action_map is None else action_map.gather(1, batch.actions[:, None])[:, 0]
            batch = replace(batch, observations=observations, actions=actions)

        output = policy.evaluate_batch(batch)
        log_ratio = output.log_prob - batch.old_log_prob
        if output.return_distribution is None:
            value_loss = squared_value_loss(output.values, batch.old_values, batch.returns, self.clip_range_vf)
        else:
            value_loss = -output.return_distribution.log_prob(batch.returns)
        if isinstance(policy.value_net, NormalizedValueHead):
            value_loss = value_loss / policy.value_net.std.square()
        terms = {
            "policy_gradient_loss": clipped_policy_loss(log_ratio, batch.advantages, self.clip_range),
            "entropy_loss": output.log_prob if output.entropy is None else -output.entropy,
            "value_loss": value_loss,
            "approx_kl": log_ratio.detach().expm1() - log_ratio.detach(),
            "clip_fraction": (log_ratio.detach().expm1().abs() > self.clip_range).float(),
        }
        terms["loss"] = terms["policy_gradient_loss"] + model.ent_coef * terms["entropy_loss"] + model.vf_coef * value_loss

        if policy.drac_coef is not None:
            observations, action_map = self.augment(batch)
            augmented = policy.evaluate_batch(replace(batch, observations=observations))
            log_probs = augmented.action_distribution.logits
            log_probs = log_probs if action_map is None else log_probs.gather(1, action_map)
            terms["drac_loss"] = drac_loss(output.action_distribution.logits, output.values, log_probs, augmented.values)
            terms["loss"] = terms["loss"] + policy.drac_coef * terms["drac_loss"]
        return terms

    def augment(self, batch: Batch) -> tuple[th.Tensor, th.Tensor | None]:
        """Augmented frames and, where a flip changes what actions mean, each sample's name for each action."""
        observations, flipped = self.policy.augmentation(batch.observations, batch.n_sequences)
        if self.mirrored_actions is None:
            return observations, None
        mirrored = th.tensor(self.mirrored_actions, device=flipped.device)
        return observations, th.where(flipped[:, None], mirrored, th.arange(len(mirrored), device=flipped.device))

    def log(self) -> None:
        logger, buffer = self.model.logger, self.model.rollout_buffer
        for name, values in self.history.items():
            logger.record(f"train/{name}", th.stack(values).mean().item())
        logger.record("train/explained_variance", explained_variance(buffer.values.flatten(), buffer.returns.flatten()))
        logger.record("train/n_updates", self.model._n_updates, exclude="tensorboard")
        logger.record("train/clip_range", self.clip_range)
        if self.clip_range_vf is not None:
            logger.record("train/clip_range_vf", self.clip_range_vf)
        if hasattr(self.policy, "log_std"):
            logger.record("train/std", self.policy.log_std.exp().mean().item())


def train_ppo(model: Any) -> None:
    with model.policy.updating():
        PPOUpdate(model).run()


def route_updates(updates: Mapping[type, Callable[[Any], None]]) -> None:
    """Send models with a policy of one of these classes to the first such update. All others run the stock ``train()``."""
    for algorithm in (PPO, RecurrentPPO):
        algorithm.train = _routed(algorithm.train, updates)  # type: ignore[method-assign]


def _routed(stock_train: Any, updates: Mapping[type, Callable[[Any], None]]) -> Any:
    @functools.wraps(stock_train)
    def train(self: Any) -> None:
        next((update for cls, update in updates.items() if isinstance(self.policy, cls)), stock_train)(self)

    return train
