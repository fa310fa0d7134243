"""One way to ask any SB3 policy with discrete actions what it would do."""

from typing import Any, NamedTuple

import numpy as np
import torch as th
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy

from sb3_fruitbot.networks.value_heads import GaussianMixtureHead, recording_latents


class Opinion(NamedTuple):
    """
    What a policy makes of a batch of observations.

    :param values: ``None`` without a critic
    :param mixtures: Weights, means and standard deviations of a ``gmm`` critic, shaped ``(batch, 3, components)``
    """

    probabilities: np.ndarray
    values: np.ndarray | None = None
    mixtures: np.ndarray | None = None


class RandomPolicy(BasePolicy):
    """The baseline: every action is as likely as any other."""

    def _predict(self, observation: Any, deterministic: bool = False) -> th.Tensor:
        raise NotImplementedError("An Agent gives this policy's probabilities")


def is_always_greedy(policy: BasePolicy) -> bool:
    """Whether it has no distribution over actions to sample from, as a Q-network has none."""
    return not isinstance(policy, ActorCriticPolicy | RandomPolicy)


class Agent:
    """A policy, and its memory of one episode in each of ``n_envs`` envs."""

    def __init__(self, policy: BasePolicy, n_envs: int) -> None:
        self.policy: Any = policy
        policy.set_training_mode(False)
        self._memory = None
        if isinstance(policy, RecurrentActorCriticPolicy):
            n_layers, _, size = policy.lstm_hidden_state_shape
            # Actor and critic, each with a hidden and a cell state.
            self._memory = th.zeros(2, 2, n_layers, n_envs, size, device=policy.device)

    @th.no_grad()
    def consider(self, observations: Any, env_ids: np.ndarray) -> Opinion:
        """Look at the next observation of the given envs; ``observations`` covers all envs."""
        policy = self.policy
        if isinstance(self.policy, RandomPolicy):
            return Opinion(np.full((len(env_ids), policy.action_space.n), 1 / policy.action_space.n))
        if isinstance(observations, dict):
            tensor = policy.obs_to_tensor({key: values[env_ids] for key, values in observations.items()})[0]
        else:
            tensor = policy.obs_to_tensor(observations[env_ids])[0]
        if is_always_greedy(policy):
            actions = policy._predict(tensor, deterministic=True)
            return Opinion(np.eye(policy.action_space.n)[actions.cpu().numpy()])

        with recording_latents(policy.value_net) as latents:
            values = self._forward(tensor, env_ids)
        mixtures = None
        if isinstance(policy.value_net, GaussianMixtureHead):
            mixture: Any = policy.value_net.mixture(latents[0])
            components = mixture.component_distribution
            mixtures = th.stack([mixture.mixture_distribution.probs, components.loc, components.scale], dim=1).cpu().numpy()
        return Opinion(self.policy.action_dist.distribution.probs.cpu().numpy(), values.flatten().cpu().numpy(), mixtures)

    def _forward(self, observations: Any, env_ids: np.ndarray) -> Any:
        # Deterministic, so that evaluation leaves the random numbers of training alone.
        if self._memory is None:
            return self.policy(observations, deterministic=True)[1]
        states = RNNStates(*(tuple(pair) for pair in self._memory[:, :, :, env_ids].contiguous()))
        _, values, _, states = self.policy(observations, states, self._memory.new_zeros(len(env_ids)), deterministic=True)
        self._memory[:, :, :, env_ids] = th.stack([th.stack(tuple(pair)) for pair in states])
        return values
