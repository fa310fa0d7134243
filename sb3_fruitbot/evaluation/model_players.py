"""The innermost players, each of which asks one kind of model what it would do."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv
from torch.distributions import Normal

from sb3_fruitbot.common.lookup import is_library_code
from sb3_fruitbot.common.predicting import without_players
from sb3_fruitbot.common.randomness import keeping_random_state, seed_globally
from sb3_fruitbot.evaluation.players import Memory, Observations, Player
from sb3_fruitbot.ppo.batch import take_rows
from sb3_fruitbot.ppo.graphs import PolicyGraphs, asks_for_graphs, kept_up_to_date
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase

#: While a user's own ``predict`` is being asked about an episode, that episode's memory.
current_episode: ContextVar[Memory | None] = ContextVar("current_episode", default=None)


class Predictor(Protocol):
    """Any object with SB3's ``predict``."""

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]: ...


def select_rows(observations: Observations, rows: Sequence[int] | np.ndarray) -> Observations:
    """The observations of some of a batch's envs."""
    if isinstance(observations, dict):
        return {key: values[rows] for key, values in observations.items()}
    return observations[rows]


class RandomPlayer(Player):
    """The baseline: every action is as likely as any other."""

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        space = self.action_space
        if isinstance(space, spaces.Box):
            return np.array([memory.generator.uniform(space.low, space.high) for memory in memories])
        assert isinstance(space, spaces.Discrete)
        return np.ones((len(memories), space.n))


class GreedyPlayer(Player):
    """For SB3's policies that offer no distribution over actions, such as a Q-network."""

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        return self.policy.predict(observations, deterministic=True)[0]


class ActorCriticPlayer(Player):
    """What SB3's ``predict`` does, with the random numbers of each episode's own generator."""

    def setup(self, env: VecEnv) -> None:
        self._graphed: Callable[[th.Tensor], th.Tensor] | None = None
        self._n_rows = 0
        if self._suits_a_graph:
            graphs = PolicyGraphs()
            self._graphed = kept_up_to_date(lambda: graphs.of(self._probabilities, self.policy), self.policy)

    @th.no_grad()
    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        inputs = self.policy.obs_to_tensor(observations)[0]
        if self._graphed is not None:
            return self._graphed(self._padded(inputs))[: len(memories)].cpu().numpy()
        distribution = self._distribution(inputs, memories)
        if isinstance(self.action_space, spaces.Discrete):
            return distribution.probs.cpu().numpy()
        return self._continuous_actions(distribution, memories)

    @property
    def _suits_a_graph(self) -> bool:
        """A subclass may play in a way that waits for the device, even if it trains in a graph."""
        is_ours = isinstance(self.policy, ProcgenPolicyBase) and is_library_code(type(self.policy))
        return is_ours and self.policy.never_waits_for_device and asks_for_graphs(self.policy)

    def _probabilities(self, observations: th.Tensor) -> th.Tensor:
        return self._distribution(observations, ()).probs

    def _padded(self, observations: th.Tensor) -> th.Tensor:
        """A graph has one shape, and the batch shrinks as its episodes end."""
        self._n_rows = max(self._n_rows, len(observations))
        rows = th.arange(self._n_rows, device=observations.device).clamp(max=len(observations) - 1)
        return take_rows(observations, rows)

    def _distribution(self, observations: PyTorchObs, memories: Sequence[Memory]) -> Any:
        return self.policy.get_distribution(observations).distribution

    def _continuous_actions(self, normal: Normal, memories: Sequence[Memory]) -> np.ndarray:
        space = self.action_space
        assert isinstance(space, spaces.Box)
        actions = normal.loc.cpu().numpy()
        if not self.deterministic:
            noise = np.array([memory.generator.normal(size=actions.shape[1]) for memory in memories])
            actions = actions + normal.scale.cpu().numpy() * noise
        actions = actions.reshape(-1, *space.shape)
        if self.policy.squash_output:
            return self.policy.unscale_action(np.tanh(actions))
        return actions.clip(space.low, space.high)


class MaskablePlayer(Player):
    """For the policy of a ``MaskablePPO``. The masks are applied after all players, so that none can undo them."""

    @th.no_grad()
    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        logits = self.policy.get_distribution(self.policy.obs_to_tensor(observations)[0]).distribution.logits
        # Nothing trains a forbidden action's logit, and in float32 a large one would leave the others no probability.
        return logits.cpu().double().softmax(dim=1).numpy()


class UprightPlayer(ActorCriticPlayer):
    """A ``MirrorCnnPolicy`` without its own look in the mirror, which is left to a player."""

    def _distribution(self, observations: PyTorchObs, memories: Sequence[Memory]) -> Any:
        return self.policy.upright_distribution(observations).distribution


class RecurrentPlayer(ActorCriticPlayer):
    """For a policy with an LSTM, whose state it keeps in each episode's memory."""

    def _distribution(self, observations: PyTorchObs, memories: Sequence[Memory]) -> Any:
        n_layers, _, size = self.policy.lstm_hidden_state_shape
        # The hidden state and the cell state.
        cleared = th.zeros(2, n_layers, size, device=self.policy.device)
        states = th.stack([memory.get("lstm", cleared) for memory in memories], dim=2)
        no_starts = cleared.new_zeros(len(memories))
        distribution, new_states = self.policy.get_distribution(observations, tuple(states), no_starts)
        for memory, state in zip(memories, th.stack(new_states).unbind(dim=2), strict=True):
            memory["lstm"] = state
        return distribution.distribution


class PredictPlayer(Player):
    """
    For a ``predict`` that is the user's own. It may carry a state of any shape, and draw from the global random numbers.
    So it is called for one episode at a time, with those seeded from the episode's generator.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        actions = []
        with keeping_random_state():
            for row, memory in enumerate(memories):
                seed_globally(int(memory.generator.integers(2**32)))
                action = self._predict(select_rows(observations, [row]), memory)
                actions.append(np.reshape(action, self.action_space.shape or ()))
        return np.array(actions)

    def _predict(self, observation: Observations, memory: Memory) -> np.ndarray:
        with ExitStack() as stack:
            stack.callback(current_episode.reset, current_episode.set(memory))
            if isinstance(self.predictor, BaseAlgorithm):
                # The model's players are around this one, so super().predict must not apply them again.
                stack.enter_context(without_players(self.predictor))
            action, memory["state"] = self.predictor.predict(
                observation,
                state=memory.get("state"),
                episode_start=np.array([memory.get("is_start", True)]),
                deterministic=self.deterministic,
            )
        return action

    def observe(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        for memory, done in zip(memories, dones, strict=True):
            memory["is_start"] = done
