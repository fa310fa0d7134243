"""Players: what an agent does at test time."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecEnv

#: A batch, as the env gives it: one array, or a dict of arrays.
Observations = Any


class Memory(dict[Any, Any]):
    """
    A dict in which one player keeps what it knows of one episode. It starts empty.

    :param generator: The episode's random numbers, which depend only on the evaluation's seed and the level
    """

    def __init__(self, generator: np.random.Generator) -> None:
        super().__init__()
        self.generator = generator
        self._inner: Memory | None = None

    @property
    def inner(self) -> "Memory":
        """The memory of the player within this one."""
        if self._inner is None:
            self._inner = Memory(self.generator)
        return self._inner

    @property
    def is_blank(self) -> bool:
        """Whether neither its player nor any within that one has noted anything."""
        notes = list(self.values())
        if self._inner is not None:
            notes.append(self._inner)
        return all(isinstance(note, Memory) and note.is_blank for note in notes)


class Player:
    """
    Base of the classes that an entry lists under ``player``. Each wraps the one before it, and the first wraps the model.

    A player handles a batch of episodes at a time. So that an episode depends only on the seed and its level, it keeps
    what it learns in that episode's memory, and draws random numbers from that memory's ``generator``.
    """

    #: The player that this one wraps.
    inner: "Player"
    #: The model's policy, or ``None`` for an object that has only ``predict``.
    policy: Any
    observation_space: spaces.Space
    action_space: spaces.Space
    #: Whether the likeliest action is taken, and not a sampled one.
    deterministic: bool

    def setup(self, env: VecEnv) -> None:
        """
        Prepare for play, or raise a ``ValueError`` if the game does not suit.

        :param env: Offers the game's attributes. It is not to be stepped.
        """

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        """
        Choose for each episode. A subclass calls ``super().act`` to ask the player that it wraps.

        :param observations: As the env gives them, one for each episode that is still going on
        :param memories: Those episodes' memories
        :return: The actions or, if those are discrete, a row of weights for each episode, from which its action is drawn.
            This method itself always gives discrete actions as rows of probabilities.
        """
        return self.inner.checked_act(observations, [memory.inner for memory in memories])

    def observe(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        """
        Take note of the step that followed :meth:`act`.

        :param memories: Those that ``act`` was given
        :param actions: The actions that were taken
        :param rewards: The game's rewards for them. SB3's ``predict`` has none to give, so there using one is an error.
        :param dones: Whether each episode has ended
        """

    def checked_act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        """What :meth:`act` gives, with discrete actions as rows of probabilities."""
        choice = np.asarray(self.act(observations, memories))
        space = self.action_space
        name = type(self).__name__
        if not isinstance(space, spaces.Discrete):
            shape = (len(memories), *(space.shape or ()))
            if choice.shape != shape:
                raise ValueError(f"{name}.act must return actions shaped {shape}, not {choice.shape}")
            return choice
        n_actions = int(space.n)
        if choice.shape == (len(memories),) and np.isin(choice, range(n_actions)).all():
            return np.eye(n_actions)[choice.astype(int)]
        if choice.shape != (len(memories), n_actions):
            raise ValueError(
                f"{name}.act must return {len(memories)} actions from 0 to {n_actions - 1}, or weights shaped "
                f"{(len(memories), n_actions)}, and it gave an array shaped {choice.shape}"
            )
        totals = choice.sum(axis=1, keepdims=True)
        if not (np.isfinite(totals).all() and (totals > 0).all() and (choice >= 0).all()):
            raise ValueError(f"The action probabilities of {name} are not finite, or are negative, or are all zero")
        return choice / totals

    def observe_all(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        """Call :meth:`observe` of this player and of those within it."""
        self.observe(memories, actions, rewards, dones)
        if hasattr(self, "inner"):
            self.inner.observe_all([memory.inner for memory in memories], actions, rewards, dones)


class MirrorPlayer(Player):
    """
    Multiplies the action probabilities by those for the frame's mirror image, which averages out errors and explores less.

    :param mirrored_actions: For each action, the one that does the same in a mirror. By default, the game is asked.
    """

    def __init__(self, mirrored_actions: Sequence[int] | None = None) -> None:
        if mirrored_actions is not None and np.ndim(mirrored_actions) != 1:
            raise ValueError(f"mirrored_actions must be a list of actions, not {mirrored_actions!r}")
        self.mirrored_actions = mirrored_actions

    def setup(self, env: VecEnv) -> None:
        if not (is_image_space(self.observation_space) and isinstance(self.action_space, spaces.Discrete)):
            raise ValueError(
                f"MirrorPlayer needs images and discrete actions, not {self.observation_space} and {self.action_space}"
            )
        assert isinstance(self.observation_space, spaces.Box)
        self.width_axis = 3 if is_image_space_channels_first(self.observation_space) else 2
        if self.mirrored_actions is None and env.has_attr("mirrored_actions"):
            self.mirrored_actions = env.get_attr("mirrored_actions", 0)[0]
        if self.mirrored_actions is None:
            warnings.warn("This game has no mirror image, so MirrorPlayer plays from the frame alone", stacklevel=2)
        elif sorted(self.mirrored_actions) != list(range(self.action_space.n)):
            raise ValueError(f"mirrored_actions must list each of the {self.action_space.n} actions once")

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        upright = super().act(observations, memories)
        if self.mirrored_actions is None:
            return upright
        mirrored = self.inner.checked_act(self._flip(observations), self._in_mirror(memories))[:, self.mirrored_actions]
        product = upright.astype(np.float64) * mirrored
        # Two greedy choices that disagree leave no action in common.
        return np.where(product.any(axis=1, keepdims=True), product, upright + mirrored)

    def observe(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        if self.mirrored_actions is not None:
            self.inner.observe_all(self._in_mirror(memories), np.take(self.mirrored_actions, actions), rewards, dones)

    def _flip(self, observations: np.ndarray) -> np.ndarray:
        # NumPy would copy three bytes at a time.
        return th.from_numpy(observations).flip(self.width_axis).numpy()

    @staticmethod
    def _in_mirror(memories: Sequence[Memory]) -> list[Memory]:
        """An LSTM, or another player, remembers the mirror image apart from the frame."""
        for memory in memories:
            if "mirror image" not in memory:
                memory["mirror image"] = Memory(memory.generator)
        return [memory["mirror image"] for memory in memories]
