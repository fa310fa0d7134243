"""Any Gymnasium env as a task. It has no levels, so an episode goes by the seed that it starts from."""

import multiprocessing
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.intervals import confidence_interval
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.common.randomness import OwnRandomStream
from sb3_fruitbot.common.trust import check_may_run
from sb3_fruitbot.envs.catalog import make_game
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.levels import FIRST_VALIDATION_LEVEL, MIN_TEST_LEVELS, N_HELD_OUT_LEVELS, N_LEVELS, Levels, Split
from sb3_fruitbot.envs.looks import Look, WithLook
from sb3_fruitbot.envs.tally import FrameTally, OneEpisode, ScoreKeeper, VecScoreMonitor
from sb3_fruitbot.envs.task import Interface, Task, Wrappers
from sb3_fruitbot.envs.window import check_display
from sb3_fruitbot.envs.wrappers import StageRotation, Step, WithOwnRandomStream

_DEFAULT_FPS = 30
#: For an env of the user's that has no limit. It is Atari's, which is half an hour of play.
MAX_EPISODE_FRAMES = 108_000


@dataclass(frozen=True)
class GymTask(Task):
    """:param maker: The user's env class or function, or its dotted path; ``None`` for a game of the catalog"""

    maker: Any = None
    unit = "episode"

    @classmethod
    def parse(cls, game: str, options: dict[str, Any], wrappers: Wrappers, maker: Any = None) -> "GymTask":
        if ":" in str(options.get("id", "")):
            check_may_run(f"the module in the id {options['id']}")
        return cls(game, options, Levels(game, None, 0, N_HELD_OUT_LEVELS), wrappers, maker)

    @property
    def _draws_global_numbers(self) -> bool:
        """The user's own env may."""
        return self.maker is not None

    def describe_training(self) -> str:
        return ", ".join(self.stages) or self.game

    def split(self, seen: Sequence[Levels]) -> Split:
        """Training draws its own seeds, so all runs are validated and tested on the same ones."""
        test = self.levels.at(0, N_HELD_OUT_LEVELS)
        return Split(test, self.levels.at(FIRST_VALIDATION_LEVEL, N_HELD_OUT_LEVELS), test)

    def final_tests(self, split: Split) -> Mapping[str, Task]:
        return {"test": self}

    def count_tests(self, planned: int | None, frames: int | None) -> int:
        return planned or MIN_TEST_LEVELS

    def requested(self, start_level: int, num_levels: int) -> Levels:
        start = check_integer("The first episode's seed", start_level, 0, N_LEVELS - 1)
        return self.levels.at(start, num_levels)

    def label(self, seen: Sequence[Levels]) -> tuple[str, list[str]]:
        return "test", []

    def make_env(
        self,
        n_envs: int,
        seed: int | None,
        training: bool,
        monitor_file: str | None = None,
        render_mode: str | None = None,
        vec_env_class: Any = DummyVecEnv,
    ) -> VecEnv:
        if render_mode == "human":
            check_display()
        in_worker = vec_env_class is not DummyVecEnv
        env = vec_env_class([partial(self._worker_env, training, render_mode, in_worker)] * n_envs)
        monitor = VecScoreMonitor(env, monitor_file, list(self.logged_metrics))
        monitor.seed(seed)
        return self.wrappers.wrap_batch(monitor, training)

    def make_level_envs(self, repeats: int = 1) -> VecEnv:
        env = DummyVecEnv([partial(self._episode_env, seed) for _ in range(repeats) for seed in self.levels])
        return self.wrappers.wrap_batch(env, training=False)

    def read_episode(self, last_info: Mapping[str, Any]) -> Episode:
        actions = np.asarray(last_info["episode_actions"]).tolist()
        return Episode(last_info["level_seed"], actions, last_info["episode_rewards"], None, None, last_info["metrics"])

    def statistics(self, episodes: Sequence[Episode]) -> dict[str, Any]:
        statistics: dict[str, Any] = {"stages": self.stages}
        for name in self.logged_metrics:
            values = [episode.metrics[name] for episode in episodes]
            statistics.update({name: float(np.mean(values)), f"{name}_ci95": confidence_interval(values)})
        return statistics

    def replay(self, level: int, actions: Sequence[Any]) -> Iterator[tuple[np.ndarray, float]]:
        with closing(self._episode_env(level, "rgb_array")) as env:
            env.reset()
            score = 0.0
            look = self.wrappers.look and self.wrappers.look.for_episode(level)
            for action in actions:
                picture = np.array(env.render())
                is_what_the_agent_sees = picture.shape == env.unwrapped.observation_space.shape
                yield look(picture) if look and is_what_the_agent_sees else picture, score
                _, reward, terminated, truncated, _ = env.step(np.asarray(action, env.action_space.dtype)[()])
                score += float(reward)
                if terminated or truncated:
                    env.reset()

    def has_look(self, look: Look) -> bool:
        with closing(self._make_game()) as env:
            space = env.observation_space
        return not look.visuals and space.dtype == np.uint8 and len(space.shape or ()) == 3 and (space.shape or ())[2] == 3

    def make_bare_game(self) -> gym.Env[Any, Any]:
        return self._make_game()

    def replay_bare(self, seed: int, actions: Sequence[Any]) -> tuple[list[Any], list[Any], list[float], bool]:
        """The game's own observations, actions and rewards on each frame of an episode, and whether it ended by itself."""
        frames: list[Any] = []
        steps: list[tuple[Any, float, bool]] = []

        def note(observation: Any, action: Any, result: Step | None) -> None:
            # A wrapper may start the game again before the agent's first turn.
            if result is None:
                frames.clear()
                steps.clear()
            else:
                steps.append((np.array(action), float(result[1]), result[2]))
            frames.append(np.array(observation))

        with closing(self._episode_env(seed)) as env:
            env.set_wrapper_attr("onlooker", note)
            env.reset()
            for action in actions:
                _, _, terminated, truncated, _ = env.step(np.asarray(action, env.action_space.dtype)[()])
                if terminated or truncated:
                    env.reset()
        own_actions, rewards, terminations = map(list, zip(*steps, strict=True))
        return frames, own_actions, rewards, bool(terminations[-1])

    def _probe(self) -> Interface:
        with closing(self.make_env(1, 0, training=True)) as env:
            env.reset()
            before = env.get_attr("frames_played")[0]
            env.step(np.array([env.action_space.sample()]))
            frames = env.get_attr("frames_played")[0] - before
            fps = env.get_attr("metadata")[0].get("render_fps", _DEFAULT_FPS)
            return Interface(env.observation_space, env.action_space, frames, fps, env.get_attr("action_names")[0])

    def _make_game(self, **render_mode: str) -> gym.Env[Any, Any]:
        if self.maker is None:
            return make_game(self.game, **self.options, **render_mode)
        try:
            env = resolve("task", self.maker)(**self.options, **render_mode)
        except TypeError as error:
            raise ValueError(f"Cannot make {self.maker} with {self.options | render_mode}: {error}") from error
        if not isinstance(env, gym.Env):
            raise ValueError(f"The task {self.maker} must give a Gymnasium env, not a {type(env).__name__}")
        return env

    def _single_env(self, training: bool, render_mode: str | None) -> ScoreKeeper:
        # A user's env may take no render_mode.
        if render_mode:
            env = self._make_game(render_mode=render_mode)
        else:
            env = self._make_game()
        parts = list(self.wrappers.single)
        # A rotation replaces all that is inside it, so the tally goes outside.
        if parts and parts[0].load() is StageRotation:
            env = parts.pop(0).make(env)
        if self.maker is not None and not self._has_time_limit(env):
            env = gym.wrappers.TimeLimit(env, MAX_EPISODE_FRAMES)
        if self.wrappers.look:
            env = WithLook(env, self.wrappers.look)
        env = tally = FrameTally(env)
        for part in parts:
            if part.load() is StageRotation:
                raise ValueError("StageRotation must be the first env_wrapper")
            env = part.make(env)
        return ScoreKeeper(_with_actions_from_zero(env), tally, list(self.logged_metrics), raw_rewards=not training)

    def _has_time_limit(self, env: gym.Env[Any, Any]) -> bool:
        is_in_entry = any(part.is_a(gym.wrappers.TimeLimit) for part in self.wrappers.single)
        return is_in_entry or is_wrapped(env, gym.wrappers.TimeLimit)

    def _episode_env(self, seed: int, render_mode: str | None = None) -> OneEpisode:
        if not self._draws_global_numbers:
            return OneEpisode(self._single_env(False, render_mode), seed)
        stream = OwnRandomStream(seed)
        with stream.drawing():
            env = self._single_env(False, render_mode)
        return OneEpisode(WithOwnRandomStream(env, stream), seed)

    def _worker_env(self, training: bool, render_mode: str | None, in_worker: bool) -> gym.Env[Any, Any]:
        # Ctrl-C reaches the workers too, and they must finish the step after which the model is saved.
        if in_worker and multiprocessing.parent_process():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if render_mode != "human":
            return self._single_env(training, render_mode)
        env = self._single_env(training, "rgb_array")
        env.metadata = {**env.metadata, "render_fps": self.video_fps}
        return gym.wrappers.HumanRendering(env)


def _with_actions_from_zero(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """SB3 numbers discrete actions from 0, wherever their space starts."""
    space = env.action_space
    from_zero: gym.Space[Any]
    if isinstance(space, spaces.Discrete) and space.start:
        from_zero = spaces.Discrete(space.n)
    elif isinstance(space, spaces.MultiDiscrete) and space.start.any():
        from_zero = spaces.MultiDiscrete(space.nvec)
    else:
        return env
    return gym.wrappers.TransformAction(env, partial(np.add, space.start), from_zero)
