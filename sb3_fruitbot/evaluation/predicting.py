"""SB3's ``predict`` for a model that has players."""

import warnings
from contextlib import closing
from dataclasses import dataclass
from typing import NoReturn

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecTransposeImage

from sb3_fruitbot.common.lookup import Part
from sb3_fruitbot.common.predicting import PLAYERS_ATTRIBUTE, PREDICTOR_ATTRIBUTE
from sb3_fruitbot.common.randomness import keeping_random_state
from sb3_fruitbot.evaluation.agent import Agent, check_playable
from sb3_fruitbot.evaluation.model_players import current_episode
from sb3_fruitbot.evaluation.players import Memory, Observations, Player
from sb3_fruitbot.evaluation.playing import choose_actions
from sb3_fruitbot.evaluation.repeats import AvoidRepeatsPlayer
from sb3_fruitbot.evaluation.temperature import TemperaturePlayer
from sb3_fruitbot.evaluation.trained_model import restore_for_play
from sb3_fruitbot.storage.model_info import ModelInfo
from sb3_fruitbot.storage.origin import Origin


@dataclass
class PlayState:
    """
    The ``state`` that ``predict`` returns. The next call changes it in place.

    :param generator: The random numbers of all its memories
    :param memories: One for each env
    :param actions: Those that were chosen last, which the players have yet to observe
    """

    generator: np.random.Generator
    memories: list[Memory]
    actions: np.ndarray | None = None

    @classmethod
    def empty(cls, n_envs: int) -> "PlayState":
        generator = np.random.default_rng(0)
        return cls(generator, [Memory(generator) for _ in range(n_envs)])


class _UnknownReward:
    """Stands for a reward in ``Player.observe``. Any use of it is an error, where a number would give a wrong result."""

    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError(
            "A player of this model reads rewards, which predict is not given. Play it with sb3_fruitbot.evaluate, "
            "or set model.fruitbot_players = False to predict without players"
        )

    __bool__ = __float__ = __int__ = __neg__ = __abs__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = _refuse


class _OnlySpaces(gym.Env[np.ndarray, np.ndarray]):
    """Stands for a model's game where only its spaces are needed."""

    def __init__(self, model: BaseAlgorithm) -> None:
        self.observation_space = model.observation_space
        self.action_space = model.action_space


class PlayersPredictor:
    """
    Plays a model through its players, one call of ``predict`` at a time.

    :param setting: The ``player`` setting, as the model's record or its ``fruitbot_players`` has it
    """

    def __init__(self, model: BaseAlgorithm, setting: object) -> None:
        check_playable(model.action_space)
        self.policy = model.policy
        self.setting = setting
        self._mirror = Agent.of(model.policy).players
        run = ModelInfo.of(vars(model)).run
        self._frame_stack = 1
        if run is not None:
            self._frame_stack = run.hyperparams.get("frame_stack") or 1
            if PLAYERS_ATTRIBUTE not in vars(model):
                setting = Origin.of_model(model, run).restore(run, ["player"]).hyperparams.get("player")
        agent = Agent.of(model.policy, setting)
        with keeping_random_state():
            self._sampling_player, self._greedy_player = _make_players(agent, model)
        #: Holds the state of a caller who does not pass it back.
        self._kept: dict[object, PlayState] = {}

    @classmethod
    def of(cls, model: BaseAlgorithm, setting: object) -> "PlayersPredictor":
        """The model's predictor, which is made again only if its policy or its players have changed."""
        predictor: PlayersPredictor | None = vars(model).get(PREDICTOR_ATTRIBUTE)
        if predictor is None or not predictor._is_for(model, setting):
            predictor = cls(model, setting)
            setattr(model, PREDICTOR_ATTRIBUTE, predictor)
        return predictor

    def predict(
        self,
        observation: Observations,
        state: PlayState | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, PlayState]:
        """As in SB3. A call with neither ``state`` nor ``episode_start`` goes on from the last such call."""
        if isinstance(observation, tuple):
            raise ValueError("predict takes an observation, not the (observation, info) that a Gymnasium env's reset gives")
        self.policy.set_training_mode(False)
        player = self._greedy_player if deterministic else self._sampling_player
        observations, is_batch = self._as_the_game_gives(observation, player.observation_space)
        n_envs = len(next(iter(observations.values())) if isinstance(observations, dict) else observations)

        if state is not None:
            self._check_passed_back(state, n_envs)
        elif episode_start is None:
            state = self._kept_state(n_envs)
        else:
            state = PlayState.empty(n_envs)
        if episode_start is None:
            starts = self._visible_starts(observations, n_envs)
        else:
            starts = np.broadcast_to(episode_start, n_envs).astype(bool)

        if not deterministic:
            # SB3 samples with torch's random numbers, and draws none for a greedy action.
            state.generator.bit_generator.state = np.random.PCG64(int(th.randint(2**62, ()))).state
        if state.actions is not None:
            player.observe_all(state.memories, state.actions, np.full(n_envs, _UnknownReward()), starts)
        for env_id in np.flatnonzero(starts):
            state.memories[env_id] = Memory(state.generator)
        state.actions, _ = choose_actions(player, observations, state.memories, deterministic, action_masks)

        actions = state.actions.astype(player.action_space.dtype)
        if not is_batch:
            actions = actions.squeeze(axis=0)
        return actions, state

    def _is_for(self, model: BaseAlgorithm, setting: object) -> bool:
        # A mirroring policy learns the mirror images of its actions in its first update.
        return self.policy is model.policy and self.setting is setting and self._mirror == Agent.of(model.policy).players

    def _as_the_game_gives(self, observation: Observations, space: spaces.Space) -> tuple[Observations, bool]:
        """A batch in the layout of ``space``, and whether ``observation`` was a batch already."""
        tensors, is_batch = self.policy.obs_to_tensor(observation)
        if isinstance(tensors, dict):
            assert isinstance(space, spaces.Dict)
            return {key: _in_layout(tensor, space[key]) for key, tensor in tensors.items()}, is_batch
        return _in_layout(tensors, space), is_batch

    def _check_passed_back(self, state: object, n_envs: int) -> None:
        if not isinstance(state, PlayState) or len(state.memories) != n_envs:
            raise ValueError(f"state must be None, or what this model's predict last returned for these {n_envs} envs")
        # This caller carries the state, so its next None asks for an empty one.
        if self._keeper().get(id(self)) is state:
            del self._keeper()[id(self)]

    def _keeper(self) -> dict[object, PlayState]:
        """A model within a user's own ``predict`` is asked about many episodes in turn, so each keeps its own state."""
        episode = current_episode.get()
        return self._kept if episode is None else episode

    def _kept_state(self, n_envs: int) -> PlayState:
        """The state for a call that passes none. It is carried on only if an episode's start can be seen."""
        state = self._keeper().get(id(self))
        if state is not None and len(state.memories) == n_envs:
            if self._sees_starts:
                return state
            if not all(memory.is_blank for memory in state.memories):
                warnings.warn(
                    "This model remembers within an episode, and forgets at each step unless you pass state and "
                    "episode_start to predict",
                    stacklevel=5,
                )
        state = self._keeper()[id(self)] = PlayState.empty(n_envs)
        return state

    @property
    def _sees_starts(self) -> bool:
        return self._frame_stack > 1 and is_image_space(self.policy.observation_space)

    def _visible_starts(self, observations: Observations, n_envs: int) -> np.ndarray:
        """Which envs are at an episode's first step, where a stack of frames has only zeros before its newest."""
        if not self._sees_starts:
            return np.zeros(n_envs, dtype=bool)
        if observations.shape[1:] != self.policy.observation_space.shape:
            observations = VecTransposeImage.transpose_image(observations)
        n_colours = observations.shape[1] // self._frame_stack
        return ~observations[:, :-n_colours].any(axis=(1, 2, 3))


def _in_layout(tensor: th.Tensor, space: spaces.Space) -> np.ndarray:
    """Undo SB3's moving of an image's channels to the front."""
    array = tensor.cpu().numpy()
    if is_image_space(space) and array.shape[1:] != space.shape:
        return array.transpose(0, 2, 3, 1)
    return array


def _make_players(agent: Agent, model: BaseAlgorithm) -> tuple[Player, Player]:
    """The chains of players for sampled and for greedy play, set up in the model's game if they need that."""

    def set_up_in(env: VecEnv) -> tuple[Player, Player]:
        return agent.make_player(env, deterministic=False), agent.make_player(env, deterministic=True)

    if any(_needs_game(part) for part in agent.players):
        own_env = model.env.venv if isinstance(model.env, VecTransposeImage) else model.env
        # A closed SubprocVecEnv can no longer be asked for its attributes.
        if own_env is not None and not getattr(own_env.unwrapped, "closed", False):
            return set_up_in(own_env)
        run = ModelInfo.of(vars(model)).run
        if run is not None:
            task = restore_for_play(run, Origin.of_model(model, run), with_players=False).task
            with closing(task.make_env(1, 0, training=False)) as env:
                return set_up_in(env)
    return set_up_in(DummyVecEnv([lambda: _OnlySpaces(model)]))


def _needs_game(part: Part) -> bool:
    """Our own players let a model predict where its game is not installed."""
    return part.load() not in (AvoidRepeatsPlayer, TemperaturePlayer) and "mirrored_actions" not in part.kwargs
