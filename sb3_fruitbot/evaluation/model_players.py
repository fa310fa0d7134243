"""The innermost players, each of which asks one kind of model what it would do."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch as th
from gymnasium import spaces

from sb3_fruitbot.evaluation.players import Memory, Observations, Player


class Predictor(Protocol):
    """Any object with SB3's ``predict``."""

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]: ...


def select_rows(observations: Any, rows: Any) -> Any:
    if isinstance(observations, dict):
        return {key: values[rows] for key, values in observations.items()}
    return observations[rows]


class RandomPlayer(Player):
    """The baseline: every action is as likely as any other."""

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        space: Any = self.action_space
        if isinstance(space, spaces.Box):
            return np.array([memory.generator.uniform(space.low, space.high) for memory in memories])
        return np.ones((len(memories), space.n))


class GreedyPlayer(Player):
    """For SB3's policies that offer no distribution over actions, such as a Q-network."""

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        return self.policy.predict(observations, deterministic=True)[0]


class ActorCriticPlayer(Player):
    """What SB3's ``predict`` does, with the random numbers of each episode's own generator."""

    @th.no_grad()
    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        distribution = self._distribution(self.policy.obs_to_tensor(observations)[0], memories)
        if isinstance(self.action_space, spaces.Discrete):
            return distribution.probs.cpu().numpy()
        return self._continuous_actions(distribution, memories)

    def _distribution(self, observations: Observations, memories: Sequence[Memory]) -> Any:
        return self.policy.get_distribution(observations).distribution

    def _continuous_actions(self, normal: Any, memories: Sequence[Memory]) -> np.ndarray:
        space: Any = self.action_space
        actions = normal.loc.cpu().numpy()
        if not self.deterministic:
            noise = np.array([memory.generator.normal(size=actions.shape[1]) for memory in memories])
            actions = actions + normal.scale.cpu().numpy() * noise
        actions = actions.reshape(-1, *space.shape)
        if self.policy.squash_output:
            return self.policy.unscale_action(np.tanh(actions))
        return actions.clip(space.low, space.high)


class UprightPlayer(ActorCriticPlayer):
    """A ``MirrorCnnPolicy`` without its own look in the mirror, which is left to a player."""

    def _distribution(self, observations: Observations, memories: Sequence[Memory]) -> Any:
        return self.policy.upright_distribution(observations).distribution


class RecurrentPlayer(ActorCriticPlayer):
    """:param n_layers: Of the state that it carries. A mirroring policy looks in the mirror only if it is given two states."""

    def __init__(self, n_layers: int) -> None:
        self.n_layers = n_layers

    def _distribution(self, observations: Observations, memories: Sequence[Memory]) -> Any:
        # The hidden state and the cell state.
        cleared = th.zeros(2, self.n_layers, self.policy.lstm_hidden_state_shape[-1], device=self.policy.device)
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
        with _keeping_random_state():
            for row, memory in enumerate(memories):
                _seed_globally(int(memory.generator.integers(2**32)))
                action, memory["state"] = self.predictor.predict(
                    select_rows(observations, [row]),
                    state=memory.get("state"),
                    episode_start=np.array([memory.get("is_start", True)]),
                    deterministic=self.deterministic,
                )
                actions.append(np.reshape(action, self.action_space.shape or ()))
        return np.array(actions)

    def observe(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        for memory, done in zip(memories, dones, strict=True):
            memory["is_start"] = done


def _seed_globally(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    # torch.manual_seed would queue a call for a GPU that is not in use, on every step.
    th.default_generator.manual_seed(seed)
    if th.cuda.is_initialized():
        th.cuda.manual_seed_all(seed)


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    """A validation must leave the random numbers of training alone."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with th.random.fork_rng(devices=range(th.cuda.device_count()) if th.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
