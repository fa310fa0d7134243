"""What every kind of game offers to training, evaluation and reports."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecMonitor, unwrap_vec_wrapper

from sb3_fruitbot.common.lookup import Part, parse_parts
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.frame_stack import FastFrameStack
from sb3_fruitbot.envs.levels import Levels, Split
from sb3_fruitbot.envs.looks import Look, parse_looks
from sb3_fruitbot.envs.normalization import normalized_as_in_training

SelfTask = TypeVar("SelfTask", bound="Task")
MONITOR_FILE = "0.monitor.csv"


class TrainingOnlyWrapper(VecEnvWrapper):
    """Base of the wrappers that are left out when an env is rebuilt for evaluation."""


@dataclass(frozen=True)
class Wrappers:
    """
    An entry's wrappers, in the order in which they are applied.

    :param single: Gymnasium wrappers, around each env
    :param batched: SB3's wrappers, around the batch
    :param observation_statistics: A model's own, if it was trained on normalised observations. They apply outside training.
    :param look: Its function changes the game's frames, before any wrapper sees them
    """

    single: Sequence[Part] = ()
    batched: Sequence[Part] = ()
    frame_stack: int | None = None
    observation_statistics: Mapping[str, Any] | None = None
    look: Look | None = None

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> "Wrappers":
        single = parse_parts("env_wrapper", entry.get("env_wrapper"))
        batched = parse_parts("vec_env_wrapper", entry.get("vec_env_wrapper"))
        return cls(single, batched, entry.get("frame_stack"))

    def wrap_batch(self, env: VecEnv, training: bool) -> VecEnv:
        for part in self.batched:
            wrapper = part.load()
            if training or not (isinstance(wrapper, type) and issubclass(wrapper, TrainingOnlyWrapper)):
                env = wrapper(env, **part.kwargs)
        # A function may have applied some too.
        if not training:
            env = _without_training_wrappers(env)
        if self.frame_stack:
            env = FastFrameStack(env, self.frame_stack)
        if self.observation_statistics and not training:
            env = normalized_as_in_training(env, self.observation_statistics)
        return env


def _without_training_wrappers(env: VecEnv) -> VecEnv:
    if isinstance(env, TrainingOnlyWrapper):
        return _without_training_wrappers(env.venv)
    if isinstance(env, VecEnvWrapper):
        env.venv = _without_training_wrappers(env.venv)
    return env


class Interface(NamedTuple):
    """
    The spaces and the timing of a task's env, with all its wrappers.

    :param frames_per_step: The most game frames that a step plays
    :param action_names: May be empty
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    frames_per_step: int
    frames_per_second: float
    action_names: Sequence[str]


@dataclass(frozen=True)
class Task(ABC):
    """
    A game with its options and wrappers, on a range of levels. In a game without levels, an episode's seed stands for one.
    A task is plain data until it is asked for an env.
    """

    game: str
    options: dict[str, Any]
    levels: Levels
    wrappers: Wrappers

    unit: ClassVar[str]
    #: How many levels an evaluation plays at once.
    levels_per_batch: ClassVar[int] = 125
    #: Keys of SB3's ``episode`` record whose means are logged.
    logged_metrics: ClassVar[Mapping[str, str]] = {}

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The game's options with all defaults filled in, so that equal settings compare equal however they were typed."""
        return self.options

    @property
    def distribution_mode(self) -> str | None:
        return None

    @property
    def trained_levels(self) -> list[Levels]:
        """The levels that a model sees when it trains on this task."""
        return [self.levels]

    @property
    def stages(self) -> list[str]:
        return []

    @property
    def engine_version(self) -> str | None:
        return None

    @cached_property
    def interface(self) -> Interface:
        return self._probe()

    @property
    def video_fps(self) -> int:
        """Pictures a second at which :meth:`replay` runs at the game's own speed."""
        return max(1, round(self.interface.frames_per_second / self.interface.frames_per_step))

    def on_levels(self: SelfTask, levels: Levels) -> SelfTask:
        return replace(self, levels=levels)

    def with_observation_statistics(self: SelfTask, statistics: Mapping[str, Any] | None) -> SelfTask:
        return replace(self, wrappers=replace(self.wrappers, observation_statistics=statistics))

    def describe(self) -> str:
        return self.levels.describe(self.unit)

    def for_evaluation(self, distribution_mode: str | None = None, stages: Sequence[str] | None = None) -> "Task":
        """The task in which a model that was trained on this one is played."""
        for name, value in {"distribution modes": distribution_mode, "stages": stages}.items():
            if value is not None:
                raise ValueError(f"{self.game} has no {name}")
        return self

    def check_held_out(self, seen: Sequence[Levels]) -> None:  # noqa: B027
        """Refuse to go on training a model that has seen what this task must keep unseen."""

    def changed(self, game: str | None, visuals: Mapping[str, bool]) -> "Task":
        """This task with another game or other visual options, and the same wrappers."""
        raise ValueError(
            f"Only a Procgen model can be played on another game or with other visuals, and this is {self.game}'s"
        )

    def has_look(self, look: Look) -> bool:
        """Whether the game can be given one of the standard looks."""
        return False

    def with_look(self, look: Look) -> "Task":
        if look.visuals:
            return self.changed(None, look.visuals).on_levels(self.levels)
        return replace(self, wrappers=replace(self.wrappers, look=look))

    def looks(self, setting: object) -> dict[str, "Task"]:
        """This task under each of the looks that a user names, by the look's name."""
        return {look.name: self.with_look(look) for look in parse_looks(setting, self.has_look)}

    def normalize(self, returns: Any) -> Any:
        """Returns on the scale on which games are compared, or ``None`` if this has none."""
        return None

    def reference_curve(self) -> Any:
        """A ``DataFrame`` of a published run in this setting, with ``frames``, ``train`` and ``test``, or ``None``."""
        return None

    def episode_figures(self, episode: Episode) -> dict[str, Any]:
        """An episode's columns in a table, after its level, return and length."""
        return dict(episode.metrics)

    @abstractmethod
    def describe_training(self) -> str: ...

    @abstractmethod
    def split(self, seen: Sequence[Levels]) -> Split:
        """The levels that a model is scored on, if it has trained on ``seen``."""

    @abstractmethod
    def final_tests(self, split: Split) -> Mapping[str, "Task"]:
        """The tasks that a finished model is scored on, by their labels. The last gives its main score."""

    @abstractmethod
    def count_tests(self, planned: int | None, frames: int | None) -> int:
        """
        How many levels to test on.

        :param planned: What the run's settings ask for
        :param frames: The budget of a run that is about to be scored, or ``None`` for an evaluation by itself
        """

    @abstractmethod
    def requested(self, start_level: int, num_levels: int) -> Levels:
        """The levels that are played when these are asked for."""

    @abstractmethod
    def label(self, seen: Sequence[Levels]) -> tuple[str, list[str]]:
        """What a score on this task is called, and a note on each overlap with what the model has seen."""

    @abstractmethod
    def make_env(
        self,
        n_envs: int,
        seed: int | None,
        training: bool,
        monitor_file: str | None = None,
        render_mode: str | None = None,
        vec_env_class: Any = DummyVecEnv,
    ) -> VecEnv:
        """Envs that draw their levels at random. ``vec_env_class`` batches games that cannot do so themselves."""

    @abstractmethod
    def make_level_envs(self, repeats: int = 1) -> VecEnv:
        """Evaluation envs that each play one of the levels, in order, ``repeats`` times over, and then stand still."""

    @abstractmethod
    def read_episode(self, last_info: Mapping[str, Any]) -> Episode: ...

    @abstractmethod
    def statistics(self, episodes: Sequence[Episode]) -> dict[str, Any]:
        """The figures that are particular to this kind of game."""

    @abstractmethod
    def replay(self, level: int, actions: Sequence[Any]) -> Iterator[tuple[np.ndarray, float]]:
        """For each of an episode's actions, the picture on which it was taken and the return until then."""

    @abstractmethod
    def _probe(self) -> Interface: ...


def count_frames(env: VecEnv) -> int:
    """The game frames that a training env has played."""
    # A VecEnvWrapper looks up what it lacks in the envs inside it.
    monitor = unwrap_vec_wrapper(env, VecMonitor)
    if monitor is not None and hasattr(monitor, "frames_played"):
        return int(monitor.frames_played)
    return int(sum(env.get_attr("frames_played")))
