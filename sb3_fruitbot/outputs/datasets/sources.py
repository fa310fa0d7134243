"""What a dataset stores of each kind of game: the bare game's frames, actions and rewards, and how to make it again."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.ids import NAMESPACE
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.outputs.datasets.filming import film, groups_to_film

#: An episode in Minari's layout, where the infos have an entry for each observation.
Arrays = dict[str, np.ndarray]
#: A frame's action, reward, flags and level.
_BYTES_BESIDE_A_FRAME = 23
#: HDF5's index of an episode's arrays.
_BYTES_OF_AN_INDEX = 4800


class Source(ABC):
    """A game on the levels that a dataset goes round."""

    task: Task
    #: Of the bare game's observations and actions.
    spaces: tuple[gym.Space[Any], gym.Space[Any]]
    #: Makes the bare game, if an id can.
    env_spec: EnvSpec | None
    #: Further keys of Minari's.
    metadata: dict[str, object]
    #: The first part of a dataset's id, unless the user names it.
    family: str
    episodes_per_batch: int

    def size_on_disk(self, n_frames: float, n_episodes: float) -> int:
        """In bytes. Each episode has a last frame, which no action follows."""
        space = self.spaces[0]
        frame_bytes = math.prod(space.shape or ()) * np.dtype(space.dtype).itemsize + _BYTES_BESIDE_A_FRAME
        return round((n_frames + n_episodes) * frame_bytes + n_episodes * _BYTES_OF_AN_INDEX)

    @abstractmethod
    def film(self, episodes: Sequence[Episode]) -> Iterator[tuple[Episode, Arrays]]:
        """Play the episodes again, in order, and keep every frame."""


class ProcgenSource(Source):
    """:param test_config: The game on the levels that whatever learns from the dataset is to be scored on"""

    task: ProcgenTask
    family = "procgen"

    def __init__(self, task: ProcgenTask, test_config: GameConfig) -> None:
        self.task = task
        self.episodes_per_batch = task.levels_per_batch
        with _make_env(task.config) as env, _make_env(test_config) as test_env:
            self.spaces = env.observation_space, env.action_space
            self.env_spec = env.spec
            assert test_env.spec is not None
            self.metadata = {"eval_env_spec": test_env.spec.to_json()}
        score_range = GAMES[task.game].score_range(test_config.distribution_mode)
        if score_range is not None:
            self.metadata["ref_min_score"], self.metadata["ref_max_score"] = score_range

    def film(self, episodes: Sequence[Episode]) -> Iterator[tuple[Episode, Arrays]]:
        for group in groups_to_film(episodes):
            for episode, frames in zip(group, film(self.task.config, group), strict=True):
                level_complete = np.zeros(len(frames), bool)
                level_complete[-1] = episode.completed
                arrays = _arrays(
                    episode, frames, np.array(episode.actions, np.int64), bool(episode.completed or episode.crashed)
                )
                yield episode, arrays | {"infos/level_complete": level_complete}


class GymSource(Source):
    task: GymTask
    family = "games"
    #: Such a game plays no faster in a larger batch, and a whole batch is played before any is stored.
    episodes_per_batch = 16

    def __init__(self, task: GymTask) -> None:
        self.task = task
        with closing(task.make_bare_game()) as env:
            self.spaces = env.observation_space, env.action_space
        if not isinstance(self.spaces[0], gym.spaces.Box):
            raise ValueError(f"collect stores observations that are one array, and {task.game} gives {self.spaces[0]}")
        self.env_spec = None
        self.metadata = {}

    def film(self, episodes: Sequence[Episode]) -> Iterator[tuple[Episode, Arrays]]:
        for episode in episodes:
            frames, actions, rewards, terminated = self.task.replay_bare(episode.level, episode.actions)
            if rewards != episode.rewards:
                raise ValueError(
                    f"The model's actions in episode {episode.level} earn other rewards when they are played again, "
                    "so its play cannot be collected"
                )
            observation_space, action_space = self.spaces
            yield (
                episode,
                _arrays(episode, np.array(frames, observation_space.dtype), np.array(actions, action_space.dtype), terminated),
            )


def _make_env(config: GameConfig) -> gym.Env[np.ndarray, int]:
    return gym.make(f"{NAMESPACE}/{config.game}-v0", **config.to_kwargs())


def _arrays(episode: Episode, frames: np.ndarray, actions: np.ndarray, terminated: bool) -> Arrays:
    terminations, truncations = np.zeros((2, episode.frames), bool)
    terminations[-1] = terminated
    truncations[-1] = not terminated
    return {
        "observations": frames,
        "actions": actions,
        "rewards": np.array(episode.rewards, np.float32),
        "terminations": terminations,
        "truncations": truncations,
        "infos/level_seed": np.full(len(frames), episode.level, np.int64),
    }
