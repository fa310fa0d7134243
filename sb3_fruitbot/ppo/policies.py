"""The policies for ``PPO`` and ``RecurrentPPO``."""

from typing import Any

import numpy as np
import torch as th
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch.distributions import MixtureSameFamily

from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase


class ProcgenCnnPolicy(ProcgenPolicyBase):
    """A policy for ``PPO`` with a value head, augmentation and objectives. ``ProcgenPolicyBase`` lists the options."""

    def forward(self, obs: th.Tensor, deterministic: bool = False) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        if deterministic or self.training or th.is_grad_enabled():
            return super().forward(obs, deterministic)
        # A rollout acts in the precision of the update, whose probabilities are compared with its own.
        with self.running_extractor(self._in_training_precision):
            return super().forward(obs)

    def get_distribution(self, obs: PyTorchObs) -> Distribution:
        features = self.actor_features(obs)
        return self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(features))

    def predict_mixture(self, observation: np.ndarray | dict[str, np.ndarray]) -> MixtureSameFamily:
        """
        The distribution of the return that a ``gmm`` critic predicts, with one batch entry per observation.

        :param observation: One observation or a batch, as ``predict`` takes it
        """
        return self._predict_mixture(self.obs_to_tensor(observation)[0])


class ProcgenCnnLstmPolicy(ProcgenPolicyBase, RecurrentActorCriticPolicy):  # type: ignore[misc]
    """The same as :class:`ProcgenCnnPolicy`, for ``RecurrentPPO``."""

    def _build(self, lr_schedule: Schedule) -> None:
        for option in ("recompute_advantages", "cuda_graphs"):
            if getattr(self, option) not in (False, "auto"):
                raise ValueError(f"{option} needs a policy without an LSTM")
        super()._build(lr_schedule)

    @property
    def never_waits_for_device(self) -> bool:
        return False

    def _features(self, obs: PyTorchObs, lstm_states: Any) -> tuple[th.Tensor, th.Tensor]:
        features_pi, features_vf = super()._features(obs, None)
        no_starts = features_pi.new_zeros(len(features_pi))
        memory_pi = self._process_sequence(features_pi, lstm_states.pi, no_starts, self.lstm_actor)[0]
        if self.lstm_critic is not None:
            return memory_pi, self._process_sequence(features_vf, lstm_states.vf, no_starts, self.lstm_critic)[0]
        if self.critic is None:
            return memory_pi, memory_pi.detach()
        return memory_pi, self.critic(features_vf)

    def predict_mixture(
        self, observation: np.ndarray | dict[str, np.ndarray], lstm_states: tuple[th.Tensor, th.Tensor] | None = None
    ) -> MixtureSameFamily:
        """
        The distribution of the return that a ``gmm`` critic predicts, with one batch entry per observation.

        :param observation: One observation or a batch, as ``predict`` takes it
        :param lstm_states: The critic's states before the observation (``RNNStates.vf``); by default, an episode's start
        """
        tensor = self.obs_to_tensor(observation)[0]
        if lstm_states is None:
            example = next(iter(tensor.values())) if isinstance(tensor, dict) else tensor
            n_envs = len(example)
            cleared = th.zeros(self.lstm_hidden_state_shape, device=self.device).repeat(1, n_envs, 1)
            lstm_states = (cleared, cleared)
        return self._predict_mixture(tensor, RNNStates(lstm_states, lstm_states))


class GmmCnnPolicy(ProcgenCnnPolicy):
    """:class:`ProcgenCnnPolicy` whose critic is a Gaussian mixture over returns."""

    default_value_head = "gmm"


class GmmMlpPolicy(GmmCnnPolicy):
    """:class:`GmmCnnPolicy` for vectors, with the layers of SB3's ``MlpPolicy``."""

    def __init__(
        self, *args: Any, features_extractor_class: str | type[BaseFeaturesExtractor] = "flatten", **kwargs: Any
    ) -> None:
        super().__init__(*args, features_extractor_class=features_extractor_class, **kwargs)


class GmmCnnLstmPolicy(ProcgenCnnLstmPolicy):
    """:class:`ProcgenCnnLstmPolicy` whose critic is a Gaussian mixture over returns."""

    default_value_head = "gmm"
