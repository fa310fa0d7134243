"""One way to ask any SB3 policy what it would do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy

from sb3_fruitbot.evaluation.saliency import measure_saliency


class Decision(NamedTuple):
    """
    What a policy makes of a batch of observations.

    :param probabilities: ``None`` for continuous actions
    :param values: ``None`` without a critic, or unless they were asked for
    :param mixtures: Weights, means and standard deviations of a ``gmm`` critic, shaped ``(batch, 3, components)``
    :param route: The planner's, for the first observation
    :param saliency: For the first observation, if it was asked for
    """

    actions: np.ndarray
    probabilities: np.ndarray | None = None
    values: np.ndarray | None = None
    mixtures: np.ndarray | None = None
    route: list[tuple[float, float]] | None = None
    saliency: np.ndarray | None = None


class RandomPolicy(BasePolicy):
    """The baseline: every action is as likely as any other."""

    def _predict(self, observation: Any, deterministic: bool = False) -> th.Tensor:
        raise NotImplementedError("An Agent draws this policy's actions")


def is_always_greedy(policy: BasePolicy) -> bool:
    """Whether it is played without a distribution over actions, as a Q-network is."""
    return not isinstance(policy, ActorCriticPolicy | RandomPolicy)


def check_playable(action_space: spaces.Space[Any]) -> None:
    if not isinstance(action_space, spaces.Discrete | spaces.Box):
        raise ValueError(
            f"Only Discrete and Box actions can be evaluated, not {action_space}. ButtonCombos makes buttons discrete"
        )


class Agent:
    """
    A policy, with its memory and its random numbers for one episode in each env. It leaves those of training alone.

    :param with_critic: Also report the critic's estimates
    """

    def __init__(
        self, policy: BasePolicy, generators: Sequence[np.random.Generator], deterministic: bool, with_critic: bool = False
    ) -> None:
        self.policy: Any = policy
        self.generators, self.deterministic, self.with_critic = generators, deterministic, with_critic
        policy.set_training_mode(False)
        self._memory = None
        if isinstance(policy, RecurrentActorCriticPolicy):
            n_layers, _, size = policy.lstm_hidden_state_shape
            # Actor and critic, each with a hidden and a cell state.
            self._memory = th.zeros(2, 2, n_layers, len(generators), size, device=policy.device)

    @th.no_grad()
    def decide(self, observations: Any, env_ids: np.ndarray) -> Decision:
        """Act on the next observation of the given envs; ``observations`` covers all envs."""
        policy, space = self.policy, self.policy.action_space
        if isinstance(self.policy, RandomPolicy):
            if isinstance(space, spaces.Box):
                return Decision(np.array([self.generators[env_id].uniform(space.low, space.high) for env_id in env_ids]))
            return self._choose(np.full((len(env_ids), space.n), 1 / space.n), env_ids)
        if isinstance(observations, dict):
            observations = {key: values[env_ids] for key, values in observations.items()}
        else:
            observations = observations[env_ids]
        if is_always_greedy(policy):
            actions = policy.predict(observations, deterministic=True)[0]
            return Decision(actions, np.eye(space.n)[actions] if isinstance(space, spaces.Discrete) else None)

        memory = None if self._memory is None else RNNStates(*map(tuple, self._memory[:, :, :, env_ids].contiguous()))
        distribution, values = self._forward(policy.obs_to_tensor(observations)[0], memory, env_ids)
        if isinstance(space, spaces.Box):
            decision = self._perturb(distribution, env_ids)
        else:
            decision = self._choose(distribution.probs.cpu().numpy(), env_ids)
        if not self.with_critic:
            return decision
        if hasattr(policy, "route"):
            return decision._replace(route=policy.route(policy.obs_to_tensor(observations)[0]))
        return decision._replace(values=values.flatten().cpu().numpy(), mixtures=self._mixtures(observations, memory))

    @th.no_grad()
    def saliency(self, image: np.ndarray) -> np.ndarray:
        """For the first env's next observation. It leaves the memory as it is."""

        def probabilities(images: np.ndarray) -> np.ndarray:
            policy, tensor = self.policy, self.policy.obs_to_tensor(images)[0]
            if is_always_greedy(policy):
                return np.eye(policy.action_space.n)[policy.predict(images, deterministic=True)[0]]
            if self._memory is None:
                return policy.get_distribution(tensor).distribution.probs.cpu().numpy()
            states = tuple(self._memory[0, :, :, :1].repeat(1, 1, len(images), 1))
            return (
                policy.get_distribution(tensor, states, states[0].new_zeros(len(images)))[0].distribution.probs.cpu().numpy()
            )

        return measure_saliency(image, probabilities)

    def _forward(self, observations: Any, memory: RNNStates | None, env_ids: np.ndarray) -> tuple[Any, Any]:
        policy = self.policy
        if self._memory is None:
            values = policy.predict_values(observations) if self.with_critic else None
            return policy.get_distribution(observations).distribution, values
        _, values, _, memory = policy(observations, memory, self._memory.new_zeros(len(env_ids)), deterministic=True)
        self._memory[:, :, :, env_ids] = th.stack([th.stack(tuple(pair)) for pair in memory])
        return policy.action_dist.distribution, values

    def _choose(self, probabilities: np.ndarray, env_ids: np.ndarray) -> Decision:
        if not np.isfinite(probabilities).all():
            raise ValueError("The policy's action probabilities are not finite")
        if self.deterministic:
            return Decision(probabilities.argmax(axis=1), probabilities)
        uniforms = np.array([self.generators[env_id].random() for env_id in env_ids])
        return Decision((probabilities.cumsum(axis=1)[:, :-1] <= uniforms[:, None]).sum(axis=1), probabilities)

    def _perturb(self, normal: Any, env_ids: np.ndarray) -> Decision:
        space, actions = self.policy.action_space, normal.loc.cpu().numpy()
        if not self.deterministic:
            noise = np.array([self.generators[env_id].normal(size=actions.shape[1]) for env_id in env_ids])
            actions = actions + normal.scale.cpu().numpy() * noise
        actions = actions.reshape(-1, *space.shape)
        return Decision(
            self.policy.unscale_action(np.tanh(actions)) if self.policy.squash_output else actions.clip(space.low, space.high)
        )

    def _mixtures(self, observations: Any, memory: RNNStates | None) -> np.ndarray | None:
        if getattr(self.policy, "value_head", None) != "gmm":
            return None
        mixture = self.policy.predict_mixture(observations, *([] if memory is None else [memory.vf]))
        components = mixture.component_distribution
        return th.stack([mixture.mixture_distribution.probs, components.loc, components.scale], dim=1).cpu().numpy()
