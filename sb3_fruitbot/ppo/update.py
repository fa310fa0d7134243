"""
One PPO update for ``PPO`` and ``RecurrentPPO``.

With a linear critic and no augmentation it computes the stock gradients. It exists because the stock
``train()`` methods fix the loss and pass the whole minibatch through the network at once.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch as th
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import explained_variance

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.common.signals import stop_if_asked
from sb3_fruitbot.networks import ImpalaCNN
from sb3_fruitbot.networks.reflection import WeightTies
from sb3_fruitbot.networks.value_heads import CriticBatch
from sb3_fruitbot.ppo.advantages import recompute_advantages
from sb3_fruitbot.ppo.base import ProcgenAlgorithm
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.cpu import SAMPLES_PER_THREAD, RunExtractor, keep_freed_memory, threads_by_sample, uses_bfloat16
from sb3_fruitbot.ppo.features import features_of_rollout, forward_with_features, noting_features
from sb3_fruitbot.ppo.minibatches import RolloutSamples
from sb3_fruitbot.ppo.objectives import FunctionObjective, PolicyOutput
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.stepping import Stepper
from sb3_fruitbot.ppo.symmetry import find_weight_ties

#: Named tensors, each with one value per sample or one for the batch. The one named ``loss`` is minimised.
LossTerms = dict[str, th.Tensor]
#: A term with one of these names would be overwritten in the log.
_OTHER_LOGGED_NAMES = ("explained_variance", "clip_range", "learning_rate", "n_updates")


class Coefficients(NamedTuple):
    """The settings that schedules and callbacks change between updates. Under a CUDA graph they are tensors."""

    clip_range: float
    clip_range_vf: float | None
    ent_coef: float
    vf_coef: float


class _Gradients(NamedTuple):
    """
    What the backward pass on one minibatch gives.

    :param names: Of the loss terms
    :param means: Each term's mean over the minibatch, and then the gradient's norm
    :param clipped: Each parameter's gradient
    """

    names: list[str]
    means: th.Tensor
    clipped: list[th.Tensor | None]


class PPOUpdate(ProcgenAlgorithm):
    """
    PPO's update, as methods to override. Other arguments are those of SB3's class.

    :param bootstrap_timeouts: At a timeout, add the critic's estimate of what would have followed, as SB3 does.
        Otherwise the return ends there, as in OpenAI Baselines.
    :param take_larger_value_loss: Under ``clip_range_vf``, take the larger of the clipped and the unclipped loss,
        as Baselines does. A value that has moved the wrong way is then still pulled back.
    :param normalize_advantage_per_rollout: Normalise advantages over the whole rollout, and not over each minibatch
    :param chunk_size: Samples per pass through the network. By default, what suits the extractor and the device.
    """

    policy: ProcgenPolicyBase
    clip_range: Schedule
    clip_range_vf: Schedule | None
    normalize_advantage: bool
    target_kl: float | None
    _weight_ties: WeightTies | None

    # A model that was made by SB3's own class has none of these attributes.
    take_larger_value_loss = False
    normalize_advantage_per_rollout = False
    chunk_size: int | None = None

    def __init__(
        self,
        *args: Any,
        bootstrap_timeouts: bool = True,
        take_larger_value_loss: bool = False,
        normalize_advantage_per_rollout: bool = False,
        chunk_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.bootstrap_timeouts = bootstrap_timeouts
        self.take_larger_value_loss = take_larger_value_loss
        self.normalize_advantage_per_rollout = normalize_advantage_per_rollout
        if chunk_size is not None:
            self.chunk_size = check_integer("chunk_size", chunk_size, 1)
        super().__init__(*args, **kwargs)

    def train(self) -> None:
        """Run each of :meth:`phases` on the finished rollout."""
        assert self.env is not None
        self._update_learning_rate(self.optimizers())
        self.policy.read_env(self.env)
        if self._weight_ties is None:
            self._weight_ties = find_weight_ties(self.policy)
        self.policy.value_net.observe(th.as_tensor(self.rollout_buffer.returns, device=self.device))
        with self._updating():
            targets = {}
            for objective in self.policy.objectives:
                targets.update(objective.targets(self))
            self._samples = RolloutSamples(self.rollout_buffer, self.outcomes, targets)
            for phase in self.phases():
                phase()

    def phases(self) -> list[Callable[[], None]]:
        """What follows each rollout, in order: :meth:`policy_phase`, and then each objective's ``train_phase``."""
        return [self.policy_phase, *(partial(objective.train_phase, self) for objective in self.policy.objectives)]

    def optimizers(self) -> list[th.optim.Optimizer]:
        """The optimisers whose learning rate follows ``learning_rate``."""
        return [self.policy.optimizer]

    def rollout_batch(self) -> Batch:
        """The whole of the finished rollout. The next rollout overwrites its frames; a ``ReplayStore`` keeps copies."""
        return self._samples.whole()

    def rollout_features(self) -> np.ndarray:
        """What the actor's extractor gave at each step of the finished rollout, shaped ``(steps, envs, features)``."""
        return features_of_rollout(self.policy, self.rollout_buffer, self._noted_features)

    def minibatches(self) -> Iterator[Batch]:
        """One epoch over the finished rollout, in minibatches of ``batch_size``."""
        return self._samples.epoch(self.batch_size)

    def policy_phase(self) -> None:
        """PPO's own epochs, which minimise :meth:`loss_terms`."""
        coefficients = self._coefficients()
        compute_gradients = self._graphed(self._compute_gradients, *self._read_by_gradients())
        step = self._make_step(self.policy.optimizer)
        names: list[str] = []
        epochs: list[list[th.Tensor]] = []
        has_moved_too_far = False
        while len(epochs) < self.n_epochs and not has_moved_too_far:
            if epochs and self.policy.recompute_advantages:
                recompute_advantages(self, self._samples_per_chunk() or self.batch_size)
            self._n_updates += 1
            epochs.append([])
            for batch in self.minibatches():
                names, means, gradients = compute_gradients(self._with_rollout_normalization(batch), coefficients)
                epochs[-1].append(means.clone())
                if self.target_kl is not None and means[names.index("approx_kl")] > 1.5 * self.target_kl:
                    has_moved_too_far = True
                    break
                step(means, gradients)
        self._log_policy_phase(names, epochs, coefficients)

    def loss_terms(self, batch: Batch, coefficients: Coefficients) -> LossTerms:
        """
        PPO's loss, and the terms that are logged under ``train/``.

        :param batch: A chunk of a minibatch
        :param coefficients: This update's ``clip_range``, ``clip_range_vf``, ``ent_coef`` and ``vf_coef``
        :return: ``policy_gradient_loss``, ``entropy_loss``, ``value_loss``, ``approx_kl``, ``clip_fraction``,
            the objectives' terms, and the ``loss`` that is minimised
        """
        batch = self.policy.training_view(batch)
        output = self.evaluate_batch(batch)
        log_ratio = output.log_prob - batch.old_log_prob
        ratio_minus_one = log_ratio.detach().expm1()
        terms = {
            "policy_gradient_loss": clipped_policy_loss(log_ratio, batch.advantages, coefficients.clip_range),
            # As in SB3, a distribution without an entropy has it estimated from the samples.
            "entropy_loss": output.log_prob if output.entropy is None else -output.entropy,
            "approx_kl": ratio_minus_one - log_ratio.detach(),
            "clip_fraction": (ratio_minus_one.abs() > coefficients.clip_range).float(),
            "value_loss": self._value_loss(batch, output, coefficients.clip_range_vf),
        }
        loss = terms["policy_gradient_loss"] + coefficients.ent_coef * terms["entropy_loss"]
        loss = loss + coefficients.vf_coef * terms["value_loss"]
        return self.with_objectives({**terms, "loss": loss}, batch, output)

    def evaluate_batch(self, batch: Batch) -> PolicyOutput:
        """
        The policy's forward pass, as the losses see it.

        :param batch: Samples on the model's device
        """
        return self.policy.evaluate_batch(batch)

    def with_objectives(self, terms: LossTerms, batch: Batch, output: PolicyOutput, prefix: str = "") -> LossTerms:
        """
        Add each objective's terms to ``terms``, and by their weights to its ``loss``.

        :param terms: A phase's own terms
        :param batch: The samples that they are of
        :param output: The policy's forward pass on those
        :param prefix: Goes before the names of the objectives' terms
        """
        terms = dict(terms)
        for objective in self.policy.objectives:
            for name, term in objective(self.policy, batch, output).items():
                if prefix + name in terms or name in _OTHER_LOGGED_NAMES:
                    raise ValueError(f"An objective's term is named {name}, as another figure of the log is: rename it")
                terms[prefix + name] = _checked_shape(name, term, batch)
                terms["loss"] = terms["loss"] + objective.weight * term
        return terms

    def optimize(
        self, batches: Iterable[Batch], loss_terms: Callable[[Batch], LossTerms], optimizer: th.optim.Optimizer | None = None
    ) -> None:
        """
        Take one clipped gradient step on each batch, and log the mean of each term but ``loss`` under ``train/``.

        :param batches: On any device
        :param loss_terms: Gives the terms of a chunk of a batch, among them the ``loss`` to minimise
        :param optimizer: By default, the policy's
        """
        optimizer = optimizer or self.policy.optimizer
        step = self._make_step(optimizer)
        names: list[str] = []
        history = []

        def checked_terms(chunk: Batch) -> LossTerms:
            terms = loss_terms(chunk)
            if "loss" not in terms:
                raise ValueError(f"A phase's terms need one that is named loss, and these are {', '.join(terms)}")
            return {name: _checked_shape(name, term, chunk) for name, term in terms.items()}

        with self._updating():
            for batch in batches:
                names, means, gradients = self._clipped_gradients(checked_terms, batch.to(self.device), optimizer)
                step(means, gradients)
                history.append(means)
        for name, mean in self._means_by_name(names, history).items():
            if name != "loss":
                self.logger.record(f"train/{name}", mean)

    def _setup_update(self) -> None:
        self._weight_ties = None
        self._noted_features: list[th.Tensor] = []
        super()._setup_update()

    def _working_attributes(self) -> list[str]:
        return [*super()._working_attributes(), "_samples", "_weight_ties", "_noted_features"]

    @contextmanager
    def _collecting(self, callback: BaseCallback) -> Iterator[BaseCallback]:
        self._noted_features = []
        policy = self.policy
        with ExitStack() as stack:
            are_read = any(objective.reads_rollout_features for objective in policy.objectives)
            if are_read:
                stack.enter_context(replaced(policy, "forward", forward_with_features(policy)))
            recorder = stack.enter_context(super()._collecting(callback))
            if are_read:
                stack.enter_context(replaced(policy, "forward", noting_features(policy.forward, self._noted_features)))
            yield recorder

    def _stepper(self, optimizer: th.optim.Optimizer) -> Stepper:
        in_bfloat16 = uses_bfloat16(self.policy.mixed_precision, self.device)
        return Stepper(optimizer, self._parameters_of(optimizer), self._weight_ties, in_bfloat16)

    def _wants_graphs(self) -> bool:
        if self.policy.cuda_graphs == "auto" and not self.policy.never_waits_for_device:
            return False
        return super()._wants_graphs()

    def _graphed(self, function: Callable[..., Any], *reads: object) -> Callable[..., Any]:
        functions = [objective.function for objective in self.policy.objectives if isinstance(objective, FunctionObjective)]
        return super()._graphed(function, *self.policy.augmentation.own_transforms, *functions, *reads)

    def _read_by_gradients(self) -> list[object]:
        """The methods and settings that a CUDA graph of the gradients records."""
        methods = [type(self).loss_terms, type(self).evaluate_batch]
        switches = [self.normalize_advantage, self.normalize_advantage_per_rollout, self.take_larger_value_loss]
        return [*methods, *switches, self.max_grad_norm, self.chunk_size]

    @contextmanager
    def _updating(self) -> Iterator[None]:
        """Prepare the policy, and the CPU, for gradient steps."""
        policy = self.policy
        policy.set_training_mode(True)
        if self._graphs.graphs:
            # The last pass's distribution keeps its autograd nodes alive, and their stream may not be capturable.
            policy.action_dist.distribution = None  # type: ignore[assignment]
        if policy.chunk_size:
            keep_freed_memory()
        with ExitStack() as stack:
            run_extractor: RunExtractor = policy.run_for_training
            if self._gives_threads_own_samples():
                run_extractor = stack.enter_context(threads_by_sample(run_extractor))
            with policy.running_extractor(run_extractor):
                yield

    def _gives_threads_own_samples(self) -> bool:
        # A subclass may mix samples or draw random numbers. The smaller networks would mostly wait for the GIL.
        is_impala = type(self.policy.features_extractor) is ImpalaCNN and not self.policy.torch_compile
        return is_impala and self.device.type == "cpu" and th.get_num_threads() > 1

    def _samples_per_chunk(self) -> int | None:
        if self.chunk_size is not None:
            return self.chunk_size
        if self._gives_threads_own_samples():
            return SAMPLES_PER_THREAD * th.get_num_threads()
        return self.policy.chunk_size

    def _coefficients(self) -> Coefficients:
        progress = self._current_progress_remaining
        clip_range_vf = None
        if self.clip_range_vf is not None:
            clip_range_vf = float(self.clip_range_vf(progress))
        return Coefficients(float(self.clip_range(progress)), clip_range_vf, float(self.ent_coef), float(self.vf_coef))

    def _with_rollout_normalization(self, batch: Batch) -> Batch:
        if not self.normalize_advantage_per_rollout:
            return batch
        advantages = self.rollout_buffer.advantages
        return batch._replace(advantages=(batch.advantages - float(advantages.mean())) / (float(advantages.std()) + 1e-8))

    def _value_loss(self, batch: Batch, output: PolicyOutput, clip_range: float | None) -> th.Tensor:
        critic = CriticBatch(output.latent_vf, output.values, batch.returns, batch.old_values, clip_range)
        loss = _checked_shape("value_loss", self.policy.value_net.loss(critic), batch)
        if self.take_larger_value_loss:
            loss = th.maximum(loss, self.policy.value_net.loss(critic._replace(clip_range=None)))
        return loss

    def _compute_gradients(self, batch: Batch, coefficients: Coefficients) -> _Gradients:
        if self.normalize_advantage and not self.normalize_advantage_per_rollout:
            batch = batch.with_normalized_advantages()
        return self._clipped_gradients(lambda chunk: self.loss_terms(chunk, coefficients), batch, self.policy.optimizer)

    def _clipped_gradients(
        self, loss_terms: Callable[[Batch], LossTerms], batch: Batch, optimizer: th.optim.Optimizer
    ) -> _Gradients:
        parameters = self._parameters_of(optimizer)
        for parameter in parameters:
            parameter.grad = None
        n_samples = batch.mask.sum()
        totals: Any = 0
        for chunk in batch.chunks(self._samples_per_chunk()):
            stop_if_asked()
            terms = {name: th.where(chunk.mask, term, 0) for name, term in loss_terms(chunk).items()}
            (terms["loss"].sum() / n_samples).backward()
            totals += th.stack([term.detach() for term in terms.values()]).sum(dim=1)
        norm = th.nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
        means = th.cat([totals / n_samples, norm[None]])
        return _Gradients(list(terms), means, [parameter.grad for parameter in parameters])

    def _means_by_name(self, names: list[str], history: list[th.Tensor]) -> dict[str, float]:
        """
        Each loss term's mean over some minibatches. It raises an error if one is not finite.

        :param history: The ``means`` of those minibatches
        """
        if not history:
            return {}
        steps = th.stack(history).cpu()
        self._check_finite(steps)
        return dict(zip(names, steps.mean(dim=0)[:-1].tolist(), strict=True))

    def _log_policy_phase(self, names: list[str], epochs: list[list[th.Tensor]], coefficients: Coefficients) -> None:
        """Log the figures that SB3 logs. As there, ``approx_kl`` is that of the last epoch alone."""
        figures: dict[str, Any] = self._means_by_name(names, [means for epoch in epochs for means in epoch])
        figures["approx_kl"] = self._means_by_name(names, epochs[-1]).get("approx_kl")
        buffer = self.rollout_buffer
        figures["explained_variance"] = explained_variance(buffer.values.flatten(), buffer.returns.flatten())
        figures["clip_range"] = coefficients.clip_range
        figures["clip_range_vf"] = coefficients.clip_range_vf
        if hasattr(self.policy, "log_std"):
            figures["std"] = self.policy.log_std.exp().mean().item()
        for name, value in figures.items():
            if value is not None:
                self.logger.record(f"train/{name}", value)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")


def clipped_policy_loss(log_ratio: th.Tensor, advantages: th.Tensor, clip_range: float) -> th.Tensor:
    """Equation 7 of Schulman et al. 2017, https://arxiv.org/abs/1707.06347, negated."""
    ratio = log_ratio.exp()
    return -th.min(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range))


def _checked_shape(name: str, term: th.Tensor, batch: Batch) -> th.Tensor:
    if term.shape not in ((), batch.mask.shape):
        raise ValueError(
            f"The loss term {name} needs one value per sample, shaped {tuple(batch.mask.shape)}, not {tuple(term.shape)}"
        )
    return term
