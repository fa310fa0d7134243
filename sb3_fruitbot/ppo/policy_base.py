"""What this package's feed-forward and recurrent policies add to SB3's."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import nn
from torch.distributions import MixtureSameFamily

from sb3_fruitbot.common.checks import check_choice, check_integer, check_number, check_switch
from sb3_fruitbot.common.lookup import parse_parts, resolve
from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.networks import ENDS_IN_DENSE_LAYER, EXTRACTORS, ImpalaCNN
from sb3_fruitbot.networks.augmentation import Augmentation, AugmentationNames
from sb3_fruitbot.networks.muon import OPTIMIZERS
from sb3_fruitbot.networks.player_centered import PlayerCenteredCNN, noting_locations
from sb3_fruitbot.networks.value_heads import VALUE_HEADS, GaussianMixtureHead, LinearHead, NormalizedValueHead, ValueHead
from sb3_fruitbot.ppo.batch import Batch
from sb3_fruitbot.ppo.cpu import MixedPrecision, RunExtractor, uses_bfloat16
from sb3_fruitbot.ppo.graphs import CudaGraphs, UncheckedCategorical
from sb3_fruitbot.ppo.objectives import DrAC, Objective, PolicyOutput, make_objective
from sb3_fruitbot.ppo.steered import SteeredActions


class ProcgenPolicyBase(ActorCriticPolicy):
    """
    Other keyword arguments are those of SB3's policy. All options can be plain data, which keeps saved models portable.
    Wherever a class or a function is named, a dotted path or the object itself will do too.

    :param features_extractor_class: A name such as ``impala_cnn``
    :param net_arch: As in SB3; by default, no layers follow an extractor of ours that ends in a dense layer
    :param optimizer_class: ``adam`` or ``muon``
    :param value_head: ``fc``, ``gmm``, ``lbmdp``, or a subclass of :class:`.ValueHead`
    :param value_head_kwargs: Further arguments of that class
    :param n_components: Gaussians of ``gmm``, or branches of ``lbmdp``
    :param normalize_values: The critic learns returns in units of their running mean and standard deviation
    :param recompute_advantages: Compute advantages and returns again before each epoch, with the critic as it is then
    :param augmentation: The transforms that the update applies to frames
    :param gray_p: Chance that ``gray`` turns a sample grey
    :param drac_coef: If given, PPO sees the real frames, and augmented ones enter through DrAC's terms with this weight
    :param objectives: Subclasses of :class:`.Objective`, instances of those, or functions, listed as the zoo lists wrappers
    :param mixed_precision: Run the extractor and Muon in bfloat16; ``auto`` does so where the device has instructions for it
    :param torch_compile: Run the extractor under ``torch.compile`` during the update
    :param cuda_graphs: On CUDA, replay acting, gradients and steps as graphs; ``auto`` does so if no part is the user's
    """

    default_value_head = "fc"
    action_net: Any
    value_net: Any

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        *,
        features_extractor_class: str | type[BaseFeaturesExtractor] = "impala_cnn",
        net_arch: list[int] | dict[str, list[int]] | None = None,
        optimizer_class: str | type[th.optim.Optimizer] = "adam",
        value_head: str | type[ValueHead] | None = None,
        value_head_kwargs: dict[str, Any] | None = None,
        n_components: int = 5,
        normalize_values: bool = False,
        recompute_advantages: bool = False,
        augmentation: AugmentationNames = (),
        gray_p: float = 0.8,
        drac_coef: float | None = None,
        objectives: object = (),
        mixed_precision: MixedPrecision = False,
        torch_compile: bool = False,
        cuda_graphs: CudaGraphs = "auto",
        **kwargs: Any,
    ) -> None:
        extractor_class = resolve("features extractor", features_extractor_class, EXTRACTORS)
        self._check_observations(observation_space, extractor_class)
        self.value_head = value_head or self.default_value_head
        if isinstance(self.value_head, str) and "." not in self.value_head:
            self.value_head = check_choice("value_head", self.value_head, VALUE_HEADS)
        self.value_head_kwargs = value_head_kwargs or {}
        self.n_components = check_integer("n_components", n_components, 1, 100)
        if normalize_values and self.value_head == "gmm":
            raise ValueError("normalize_values does not apply to a gmm critic, which learns the returns' spread itself")
        self.normalize_values = normalize_values
        self.recompute_advantages = recompute_advantages
        self.augmentation = Augmentation(augmentation, observation_space, gray_p)
        self.drac_coef = None if drac_coef is None else check_number("drac_coef", drac_coef, 0)
        self.mixed_precision = check_switch("mixed_precision", mixed_precision)
        self.torch_compile = torch_compile
        self.cuda_graphs = check_switch("cuda_graphs", cuda_graphs)
        # Outside a list, an instance would be registered as one of this module's layers.
        self._objective_names = [objectives] if isinstance(objectives, nn.Module) else objectives
        self._other_kwargs = kwargs
        self._compiled: dict[BaseFeaturesExtractor, Callable[[PyTorchObs], th.Tensor]] = {}
        self._run_extractor: RunExtractor | None = None

        if net_arch is None and isinstance(extractor_class, type) and issubclass(extractor_class, ENDS_IN_DENSE_LAYER):
            net_arch = []
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            features_extractor_class=extractor_class,
            net_arch=net_arch,
            optimizer_class=resolve("optimizer", optimizer_class, OPTIMIZERS),
            **kwargs,
        )

    def _check_observations(self, space: spaces.Space, extractor_class: type) -> None:
        if isinstance(extractor_class, nn.Module):
            name = type(extractor_class).__name__
            raise ValueError(f"features_extractor_class takes the class {name}, and features_extractor_kwargs its arguments")
        if extractor_class is ImpalaCNN and len(space.shape or ()) != 3:
            raise ValueError(
                f"{type(self).__name__} needs images, and this env gives {space}. For vectors, use GmmMlpPolicy, or pass "
                "features_extractor_class='mlp' in policy_kwargs; for a Dict, SB3's CombinedExtractor"
            )

    def _build(self, lr_schedule: Schedule) -> None:
        if isinstance(self.action_dist, CategoricalDistribution):
            self.action_dist = UncheckedCategorical(self.action_dist.action_dim)
            self.register_buffer("_flipped_actions", th.arange(self.action_dist.action_dim), persistent=False)
        if isinstance(self.vf_features_extractor, PlayerCenteredCNN) and not self.share_features_extractor:
            self.vf_features_extractor.follow(cast(PlayerCenteredCNN, self.pi_features_extractor))
        super()._build(lr_schedule)
        self.value_net = self._make_value_head()
        if self._is_steered():
            self.action_net = SteeredActions(self.action_net)
        objectives: list[Objective] = []
        if self.drac_coef is not None:
            objectives.append(DrAC(self.drac_coef))
        objectives += [make_objective(part) for part in parse_parts("objectives", self._objective_names)]
        for objective in objectives:
            objective.setup(self)
        self.objectives: Any = nn.ModuleList(objectives)
        # Rebuild the optimiser, to include the value head and the objectives.
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _is_steered(self) -> bool:
        """Whether the extractor's pulls go straight to the logits. Behind further layers or an LSTM, they do not."""
        extractor = self.pi_features_extractor
        has_pulls = isinstance(extractor, PlayerCenteredCNN) and extractor.steering is not None
        are_last = len(self.mlp_extractor.policy_net) == 0 and not isinstance(self, RecurrentActorCriticPolicy)
        return has_pulls and are_last and isinstance(self.action_space, spaces.Discrete)

    def _make_value_head(self) -> ValueHead:
        head_class = resolve("value_head", self.value_head, VALUE_HEADS)
        if not (isinstance(head_class, type) and issubclass(head_class, ValueHead)):
            raise ValueError(f"The value_head {self.value_head} must be a subclass of sb3_fruitbot.ValueHead")
        head: ValueHead
        if issubclass(head_class, LinearHead):
            head = head_class(self.value_net, **self.value_head_kwargs)
        elif head_class in (VALUE_HEADS["gmm"], VALUE_HEADS["lbmdp"]):
            head = head_class(self.mlp_extractor.latent_dim_vf, n_components=self.n_components, **self.value_head_kwargs)
        else:
            head = head_class(self.mlp_extractor.latent_dim_vf, **self.value_head_kwargs)
        return NormalizedValueHead(head) if self.normalize_values else head

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            **self._other_kwargs,
            **super()._get_constructor_parameters(),
            "value_head": self.value_head,
            "value_head_kwargs": self.value_head_kwargs,
            "n_components": self.n_components,
            "normalize_values": self.normalize_values,
            "recompute_advantages": self.recompute_advantages,
            "drac_coef": self.drac_coef,
            "mixed_precision": self.mixed_precision,
            "torch_compile": self.torch_compile,
            "cuda_graphs": self.cuda_graphs,
            "augmentation": self.augmentation.names,
            "gray_p": self.augmentation.gray_p,
            "objectives": self._objective_names,
        }

    @property
    def chunk_size(self) -> int | None:
        """Samples per pass through the network. A CPU is fastest when the activations fit in its caches."""
        size_for_two_threads = getattr(self.features_extractor, "cpu_chunk_size", None)
        if size_for_two_threads is None or self.device.type != "cpu":
            return None
        return int(size_for_two_threads * max(1, th.get_num_threads() // 2))

    @property
    def never_waits_for_device(self) -> bool:
        """Whether the policy suits a CUDA graph. In other distributions, torch's checks wait for the device."""
        return isinstance(self.action_dist, UncheckedCategorical) and isinstance(self.observation_space, spaces.Box)

    def read_env(self, env: VecEnv) -> None:
        """Learn from the training env which way each action moves, and which is the mirror image of which."""
        if isinstance(self.action_net, SteeredActions):
            self.action_net.read_env(env)
        if "flip" in self.augmentation.names and env.has_attr("mirrored_actions"):
            mirrored: Sequence[int] | None = env.get_attr("mirrored_actions", 0)[0]
            if mirrored is not None:
                self.get_buffer("_flipped_actions").copy_(th.tensor(mirrored))

    def augment(self, batch: Batch) -> tuple[th.Tensor, th.Tensor]:
        """Augmented frames, and a (batch, n_actions) permutation of the actions, for flipped frames."""
        observations, flipped = self.augmentation(batch.observations, batch.n_sequences)
        mirrored = self.get_buffer("_flipped_actions")
        return observations, th.where(flipped[:, None], mirrored, th.arange(len(mirrored), device=flipped.device))

    def training_view(self, batch: Batch) -> Batch:
        """The batch as PPO's own terms see it."""
        if not self.augmentation.names or self.drac_coef is not None:
            return batch
        if not isinstance(self.action_space, spaces.Discrete):
            return batch._replace(observations=self.augmentation(batch.observations, batch.n_sequences)[0])
        observations, action_map = self.augment(batch)
        return batch._replace(observations=observations, actions=action_map.gather(1, batch.actions[:, None])[:, 0])

    def extract_features(  # type: ignore[override]
        self, obs: PyTorchObs, features_extractor: BaseFeaturesExtractor | None = None
    ) -> th.Tensor | tuple[th.Tensor, th.Tensor]:
        if self.share_features_extractor:
            if features_extractor is None:
                features_extractor = self.features_extractor
            return self._extract(obs, features_extractor)
        return self._extract(obs, self.pi_features_extractor), self._extract(obs, self.vf_features_extractor)

    def actor_features(self, obs: PyTorchObs) -> th.Tensor:
        """The output of the actor's extractor, before any LSTM."""
        return self._extract(obs, self.pi_features_extractor)

    def _extract(self, obs: PyTorchObs, extractor: BaseFeaturesExtractor) -> th.Tensor:
        inputs = obs
        is_bytes = isinstance(obs, th.Tensor) and obs.dtype == th.uint8
        if not (is_bytes and self.normalize_images and getattr(extractor, "accepts_bytes", False)):
            inputs = preprocess_obs(obs, self.observation_space, self.normalize_images)
        if self._run_extractor is not None:
            return self._run_extractor(extractor, inputs)
        if self.training:
            return self.run_for_training(extractor, inputs)
        return extractor(inputs)

    def running_extractor(self, run: RunExtractor) -> AbstractContextManager[None]:
        """Within this context, features come from ``run(extractor, inputs)``. An algorithm spreads work over threads so."""
        return replaced(self, "_run_extractor", run)

    def run_for_training(self, extractor: BaseFeaturesExtractor, inputs: PyTorchObs) -> th.Tensor:
        """Run an extractor as ``torch_compile`` and ``mixed_precision`` ask."""
        if self.torch_compile and extractor not in self._compiled:
            self._compiled[extractor] = th.compile(extractor.forward)
        return self._in_training_precision(self._compiled.get(extractor, extractor), inputs)

    def _in_training_precision(self, network: Callable[[PyTorchObs], th.Tensor], inputs: PyTorchObs) -> th.Tensor:
        if not uses_bfloat16(self.mixed_precision, self.device):
            return network(inputs)
        with th.autocast(self.device.type, th.bfloat16, cache_enabled=False):
            return network(inputs).float()

    def _features(self, obs: PyTorchObs, lstm_states: RNNStates | None) -> tuple[th.Tensor, th.Tensor]:
        """What the actor's and the critic's ``net_arch`` layers read."""
        features = self.extract_features(obs)
        return features if isinstance(features, tuple) else (features, features)

    def evaluate_batch(self, batch: Batch, detach_critic: bool = False) -> PolicyOutput:
        """
        ``evaluate_actions``, with the latents and the distribution that it does not return.

        :param batch: Samples on the policy's device
        :param detach_critic: Keep the critic's gradient out of the extractor
        """
        with noting_locations(self.pi_features_extractor) as locations:
            features_pi, features_vf = self._features(batch.observations, batch.lstm_states)
        if detach_critic:
            features_vf = features_vf.detach()
        latent_pi = self.mlp_extractor.forward_actor(features_pi)
        latent_vf = self.mlp_extractor.forward_critic(features_vf)
        distribution = self._get_action_dist_from_latent(latent_pi)
        torch_distribution = distribution.distribution
        if type(self).evaluate_actions is ProcgenPolicyBase.evaluate_actions:
            log_prob = distribution.log_prob(batch.actions)
            values = self.value_net(latent_vf)
            entropy = distribution.entropy()
        else:
            # A subclass has its own evaluate_actions, which PPO's terms must go through.
            arguments = [batch.observations, batch.actions]
            if batch.lstm_states is not None:
                no_starts = th.zeros_like(batch.returns)
                arguments += [batch.lstm_states, no_starts]
            values, log_prob, entropy = self.evaluate_actions(*arguments)
        location = locations[0] if locations else None
        return PolicyOutput(latent_pi, latent_vf, values.flatten(), torch_distribution, log_prob, entropy, location)

    def evaluate_actions(self, *args: Any, **kwargs: Any) -> tuple[th.Tensor, th.Tensor, th.Tensor | None]:
        is_in_foreign_update = self.training and th.is_grad_enabled() and self._run_extractor is None
        if is_in_foreign_update and self.update_options():
            raise unused_options_error(self.update_options(), "a train() method that calls evaluate_actions")
        return super().evaluate_actions(*args, **kwargs)

    def update_options(self) -> list[str]:
        """The options in use that take effect only through this package's update."""
        head = resolve("value_head", self.value_head, VALUE_HEADS)
        in_use = {
            "value_head": head.loss is not ValueHead.loss or head.observe is not ValueHead.observe,
            "normalize_values": self.normalize_values,
            "recompute_advantages": self.recompute_advantages,
            "augmentation": self.augmentation.names,
            "drac_coef": self.drac_coef is not None,
            "objectives": self._objective_names,
        }
        return [name for name, value in in_use.items() if value]

    def _predict_mixture(self, obs: PyTorchObs, lstm_states: RNNStates | None = None) -> MixtureSameFamily:
        if not isinstance(self.value_net, GaussianMixtureHead):
            raise ValueError(f"Only a gmm value head predicts a mixture, and this policy's is {self.value_head}")
        self.set_training_mode(False)
        with th.no_grad():
            return self.value_net.mixture(self.mlp_extractor.forward_critic(self._features(obs, lstm_states)[1]))


def unused_options_error(options: Sequence[str], trainer: str) -> ValueError:
    return ValueError(
        f"The policy's {' and '.join(options)} would have no effect under {trainer}. Use PPO or RecurrentPPO; "
        "to change their update, subclass sb3_fruitbot.ProcgenPPO or RecurrentProcgenPPO and override loss_terms"
    )
