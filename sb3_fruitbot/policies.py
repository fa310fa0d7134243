"""The policy classes. Saved models name this module, so it never moves."""

import numpy as np
import torch as th
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import DQN, PPO
from torch.distributions import MixtureSameFamily

from sb3_fruitbot.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.planner.update import train_planner
from sb3_fruitbot.training.dqn import DoubleDuelingPolicyBase
from sb3_fruitbot.training.mirror import MirrorPolicyBase, train_mirror_policy
from sb3_fruitbot.training.policy_base import ProcgenPolicyBase
from sb3_fruitbot.training.update import route_updates, train_ppo

Observation = np.ndarray | dict[str, np.ndarray]


class ProcgenCnnPolicy(ProcgenPolicyBase):
    """A policy for ``PPO`` with a choice of value head and augmentation. Its base class lists the options."""

    def predict_mixture(self, observation: Observation) -> MixtureSameFamily:
        """
        The distribution of the return that a ``gmm`` critic predicts, with one batch entry per observation.

        :param observation: One observation or a batch, as ``predict`` takes it
        """
        return self._predict_mixture(self.obs_to_tensor(observation)[0])


class ProcgenCnnLstmPolicy(ProcgenPolicyBase, RecurrentActorCriticPolicy):  # type: ignore[misc]
    """The same as :class:`ProcgenCnnPolicy`, for ``RecurrentPPO``."""

    def predict_mixture(
        self, observation: Observation, lstm_states: tuple[th.Tensor, th.Tensor] | None = None
    ) -> MixtureSameFamily:
        """
        The distribution of the return that a ``gmm`` critic predicts, with one batch entry per observation.

        :param observation: One observation or a batch, as ``predict`` takes it
        :param lstm_states: The critic's states before the observation (``RNNStates.vf``); by default, an episode's start
        """
        tensor = self.obs_to_tensor(observation)[0]
        n_envs = len(next(iter(tensor.values())) if isinstance(tensor, dict) else tensor)
        if lstm_states is None:
            cleared = th.zeros(self.lstm_hidden_state_shape, device=self.device).repeat(1, n_envs, 1)
            lstm_states = (cleared, cleared)
        return self._predict_mixture(tensor, lstm_states, th.zeros(n_envs, device=self.device))


class GmmCnnPolicy(ProcgenCnnPolicy):
    """:class:`ProcgenCnnPolicy` whose critic is a Gaussian mixture over returns."""

    default_value_head = "gmm"


class GmmCnnLstmPolicy(ProcgenCnnLstmPolicy):
    """:class:`ProcgenCnnLstmPolicy` whose critic is a Gaussian mixture over returns."""

    default_value_head = "gmm"


class MirrorCnnPolicy(MirrorPolicyBase, ProcgenCnnPolicy):
    """:class:`ProcgenCnnPolicy` that, outside training, also looks at each frame in a mirror."""


class PlannerPolicy(PlannerPolicyBase):
    """A FruitBot policy that learns what moves lead to, and searches for the best route. Its base class lists the options."""


class DoubleDuelingPolicy(DoubleDuelingPolicyBase):
    """A policy that makes ``DQN`` double and dueling. Its base class lists the options."""


def register_policies() -> None:
    DQN.policy_aliases.update(DoubleDuelingPolicy=DoubleDuelingPolicy)
    PPO.policy_aliases.update(
        ProcgenCnnPolicy=ProcgenCnnPolicy,
        GmmCnnPolicy=GmmCnnPolicy,
        MirrorCnnPolicy=MirrorCnnPolicy,
        PlannerPolicy=PlannerPolicy,
    )
    RecurrentPPO.policy_aliases.update(ProcgenCnnLstmPolicy=ProcgenCnnLstmPolicy, GmmCnnLstmPolicy=GmmCnnLstmPolicy)
    route_updates({MirrorPolicyBase: train_mirror_policy, ProcgenPolicyBase: train_ppo, PlannerPolicyBase: train_planner})
