"""What this package's feed-forward and recurrent policies add to SB3's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch.distributions import MixtureSameFamily

from sb3_fruitbot.augmentations import Augmentation
from sb3_fruitbot.networks import ENDS_IN_DENSE_LAYER, ImpalaCNN, resolve_extractor
from sb3_fruitbot.networks.value_heads import VALUE_HEADS, GaussianMixtureHead, NormalizedValueHead, recording_latents
from sb3_fruitbot.training.batches import Batch
from sb3_fruitbot.training.memory import keep_freed_memory
from sb3_fruitbot.training.optimizers import resolve_optimizer
from sb3_fruitbot.training.threads import RunModule, threads_by_sample
from sb3_fruitbot.validation import check_choice, check_integer, check_number

#: With fewer, the threads lose more in waiting for each other than they gain from their caches.
_SAMPLES_PER_THREAD = 64


class PolicyOutput(NamedTuple):
    values: th.Tensor
    log_prob: th.Tensor
    entropy: th.Tensor | None
    action_distribution: Any
    return_distribution: MixtureSameFamily | None


class ProcgenPolicyBase(ActorCriticPolicy):
    """
    Other keyword arguments are those of SB3's policy. All options can be plain data, which keeps saved models portable.

    :param features_extractor_class: A class, a dotted path, or a name such as ``impala_cnn``
    :param net_arch: As in SB3; by default, no layers follow an extractor that ends in a dense layer
    :param optimizer_class: A class, a dotted path, ``adam`` or ``muon``
    :param value_head: ``fc``, ``gmm`` or ``lbmdp``
    :param n_components: Gaussians of ``gmm``, or branches of ``lbmdp``
    :param normalize_values: The critic learns returns in units of their running mean and standard deviation
    :param recompute_advantages: Compute advantages and returns again before each epoch, with the critic as it is then
    :param augmentation: Names of the transforms that the update applies to frames
    :param gray_p: Chance that ``gray`` turns a sample grey
    :param drac_coef: If given, PPO sees the real frames, and augmented ones enter through DrAC's terms with this weight
    :param mixed_precision: Run the extractor in bfloat16 during the update; meant for CUDA
    :param torch_compile: Run the extractor under ``torch.compile`` during the update; meant for CUDA
    """

    default_value_head = "fc"

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        *,
        features_extractor_class: str | type[BaseFeaturesExtractor] = "impala_cnn",
        net_arch: list[int] | dict[str, list[int]] | None = None,
        optimizer_class: str | type[th.optim.Optimizer] = "adam",
        value_head: str | None = None,
        n_components: int = 5,
        normalize_values: bool = False,
        recompute_advantages: bool = False,
        augmentation: str | Sequence[str] = (),
        gray_p: float = 0.8,
        drac_coef: float | None = None,
        mixed_precision: bool = False,
        torch_compile: bool = False,
        **kwargs: Any,
    ) -> None:
        self.value_head = check_choice("value_head", value_head or self.default_value_head, VALUE_HEADS)
        self.n_components = check_integer("n_components", n_components, 1, 100)
        if normalize_values and self.value_head == "gmm":
            raise ValueError("normalize_values does not apply to a gmm critic, which learns the returns' spread itself")
        if recompute_advantages and isinstance(self, RecurrentActorCriticPolicy):
            raise ValueError("recompute_advantages needs a policy without an LSTM")
        self.normalize_values = normalize_values
        self.recompute_advantages = recompute_advantages
        self.augmentation = Augmentation(augmentation, observation_space, gray_p)
        self.drac_coef = None if drac_coef is None else check_number("drac_coef", drac_coef, 0)
        if drac_coef is not None and not (self.augmentation.names and isinstance(action_space, spaces.Discrete)):
            raise ValueError("drac_coef needs an augmentation and discrete actions")
        self.mixed_precision = mixed_precision
        self.torch_compile = torch_compile
        self._compiled: dict[BaseFeaturesExtractor, Callable[[Any], th.Tensor]] = {}
        self._run_in_threads: RunModule | None = None

        extractor_class = resolve_extractor(features_extractor_class)
        if net_arch is None and issubclass(extractor_class, ENDS_IN_DENSE_LAYER):
            net_arch = []
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            features_extractor_class=extractor_class,
            net_arch=net_arch,
            optimizer_class=resolve_optimizer(optimizer_class),
            **kwargs,
        )

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        if (head_class := VALUE_HEADS[self.value_head]) is not None:
            self.value_net = head_class(self.mlp_extractor.latent_dim_vf, self.n_components)  # type: ignore[assignment]
            # The optimiser that SB3 has just made holds the linear head's parameters.
            self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]
        if self.normalize_values:
            self.value_net = NormalizedValueHead(self.value_net)  # type: ignore[assignment]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            **super()._get_constructor_parameters(),
            "share_features_extractor": self.share_features_extractor,
            "value_head": self.value_head,
            "n_components": self.n_components,
            "normalize_values": self.normalize_values,
        }

    @property
    def chunk_size(self) -> int | None:
        """Samples per pass through the network. A CPU is fastest when the activations fit in its caches."""
        size_for_two_threads = getattr(self.features_extractor, "cpu_chunk_size", None)
        if size_for_two_threads is None or self.device.type != "cpu":
            return None
        if self._run_in_threads:
            return _SAMPLES_PER_THREAD * th.get_num_threads()
        return int(size_for_two_threads * max(1, th.get_num_threads() // 2))

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Prepare the CPU for many passes through the network."""
        if self.chunk_size:
            keep_freed_memory()
        # A subclass may mix samples or draw random numbers. The smaller networks would mostly wait for the GIL.
        is_impala = type(self.features_extractor) is ImpalaCNN
        if not (is_impala and self.chunk_size and th.get_num_threads() > 1) or self.mixed_precision or self.torch_compile:
            yield
            return
        try:
            with threads_by_sample() as self._run_in_threads:
                yield
        finally:
            self._run_in_threads = None

    def extract_features(  # type: ignore[override]
        self, obs: PyTorchObs, features_extractor: BaseFeaturesExtractor | None = None
    ) -> th.Tensor | tuple[th.Tensor, th.Tensor]:
        if self.share_features_extractor:
            return self._extract(obs, self.features_extractor if features_extractor is None else features_extractor)
        return self._extract(obs, self.pi_features_extractor), self._extract(obs, self.vf_features_extractor)

    def _extract(self, obs: PyTorchObs, extractor: BaseFeaturesExtractor) -> th.Tensor:
        inputs = obs
        is_bytes = isinstance(obs, th.Tensor) and obs.dtype == th.uint8
        if not (is_bytes and self.normalize_images and getattr(extractor, "accepts_bytes", False)):
            inputs = preprocess_obs(obs, self.observation_space, self.normalize_images)
        if not self.training:
            return extractor(inputs)
        if self._run_in_threads and isinstance(inputs, th.Tensor):
            return self._run_in_threads(extractor, inputs)
        if self.torch_compile and extractor not in self._compiled:
            self._compiled[extractor] = th.compile(extractor.forward)
        with th.autocast(self.device.type, th.bfloat16) if self.mixed_precision else nullcontext():
            return self._compiled.get(extractor, extractor)(inputs).float()

    def evaluate_batch(self, batch: Batch) -> PolicyOutput:
        """``evaluate_actions``, with the distributions that it does not return."""
        memory = () if batch.lstm_states is None else (batch.lstm_states, th.zeros_like(batch.returns))
        with recording_latents(self.value_net) as latents:
            values, log_prob, entropy = self.evaluate_actions(batch.observations, batch.actions, *memory)
        mixture = self.value_net.mixture(latents[0]) if isinstance(self.value_net, GaussianMixtureHead) else None
        values = values.flatten() if mixture is None else mixture.mean
        return PolicyOutput(values, log_prob, entropy, self.action_dist.distribution, mixture)

    def _predict_mixture(self, *predict_values_args: Any) -> MixtureSameFamily:
        if not isinstance(self.value_net, GaussianMixtureHead):
            raise ValueError(f"Only a gmm value head predicts a mixture, and this policy's is {self.value_head}")
        self.set_training_mode(False)
        with th.no_grad(), recording_latents(self.value_net) as latents:
            self.predict_values(*predict_values_args)
            return self.value_net.mixture(latents[0])
