"""
A game without levels, with its wrappers. It offers what Procgen's ``EnvSetup`` does, and where that takes the number
of a level, this takes the seed of an episode.
"""

import multiprocessing
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_fruitbot.games.catalog import GYM_GAMES, check_installed, make_game
from sb3_fruitbot.games.mario import check_stages
from sb3_fruitbot.games.scoring import FrameTally, OneEpisode, ScoreKeeper, VecScoreMonitor
from sb3_fruitbot.games.wrappers import StageRotation
from sb3_fruitbot.procgen.levels import ALL_LEVELS, FIRST_VALIDATION_LEVEL, N_HELD_OUT_LEVELS, LevelSplit
from sb3_fruitbot.procgen.setup import EnvSetup, Part, parse_parts, wrap_batch
from sb3_fruitbot.procgen.vec_env import MONITOR_FILE
from sb3_fruitbot.procgen.window import check_display
from sb3_fruitbot.validation import check_integer

_TEST_EPISODES = range(N_HELD_OUT_LEVELS)
_VALIDATION_EPISODES = range(FIRST_VALIDATION_LEVEL, FIRST_VALIDATION_LEVEL + N_HELD_OUT_LEVELS)


@dataclass(frozen=True)
class GymConfig:
    """
    :param kwargs: Arguments of the game
    :param test_stages: Mario's stages that are kept out of training
    :param levels: The seeds of the episodes to evaluate on
    """

    game: str
    kwargs: dict[str, Any]
    test_stages: list[str] = field(default_factory=list)
    levels: range = _TEST_EPISODES
    distribution_mode = None
    unit = "episode"

    @classmethod
    def parse(cls, game: str, env_kwargs: Mapping[str, Any]) -> "GymConfig":
        kwargs = {**GYM_GAMES[game].defaults, **env_kwargs}
        if "stages" not in GYM_GAMES[game].defaults:
            return cls(game, kwargs)
        kwargs["stages"] = check_stages("stages", kwargs["stages"])
        test_stages = check_stages("test_stages", held_out) if (held_out := kwargs.pop("test_stages", None)) else []
        if shared := set(test_stages) & set(kwargs["stages"]):
            raise ValueError(f"test_stages are kept out of training, but stages has {', '.join(sorted(shared))} too")
        return cls(game, kwargs, test_stages)

    @property
    def stages(self) -> list[str]:
        return list(self.kwargs.get("stages", ()))

    def to_kwargs(self) -> dict[str, Any]:
        return {**self.kwargs, "test_stages": self.test_stages or None}

    def with_options(self, start_level: int, num_levels: int) -> "GymConfig":
        start = check_integer("The first episode's seed", start_level, 0, ALL_LEVELS[-1])
        return replace(self, levels=range(start, start + num_levels))

    def describe(self) -> str:
        first, last = self.levels[0], self.levels[-1]
        episodes = f"episode {first}" if first == last else f"episodes {first}-{last}"
        return f"{episodes} of {', '.join(self.stages)}" if self.stages else episodes


@dataclass(frozen=True)
class GymSetup:
    """
    :param vec_env_class: Runs the training envs; ``SubprocVecEnv`` gives each a process
    """

    config: GymConfig
    vec_wrappers: Sequence[Part]
    env_wrappers: Sequence[Part]
    frame_stack: int | None
    vec_env_class: type[VecEnv] = DummyVecEnv

    @classmethod
    def from_hyperparams(cls, game: str, hyperparams: Mapping[str, Any]) -> "GymSetup":
        check_installed(game)
        return cls(
            GymConfig.parse(game, hyperparams.get("env_kwargs") or {}),
            parse_parts("vec_env_wrapper", hyperparams.get("vec_env_wrapper")),
            parse_parts("env_wrapper", hyperparams.get("env_wrapper")),
            hyperparams.get("frame_stack"),
        )

    def with_config(self, **changes: Any) -> "GymSetup":
        return replace(self, config=replace(self.config, **changes))

    def on_stages(self, stages: Sequence[str]) -> "GymSetup":
        return self.with_config(kwargs={**self.config.kwargs, "stages": check_stages("stages", stages)})

    def split(self, trained: Sequence[range]) -> LevelSplit:
        """Training draws its own seeds, so all runs are validated and tested on the same ones."""
        return LevelSplit(_TEST_EPISODES, _VALIDATION_EPISODES, _TEST_EPISODES)

    def final_tests(self, split: LevelSplit) -> dict[str, "GymSetup"]:
        """What a finished model plays, by label. Only a stage that training left out is called unseen."""
        return (
            {"training": self, "unseen": self.on_stages(self.config.test_stages)}
            if self.config.test_stages
            else {"test": self}
        )

    def make(
        self, n_envs: int, seed: int | None, training: bool, monitor_dir: str | None = None, render_mode: str | None = None
    ) -> VecEnv:
        if render_mode == "human":
            check_display()
        env = self.vec_env_class([partial(self._worker_env, training, render_mode)] * n_envs)  # type: ignore[call-arg, arg-type]
        monitor_file = None if monitor_dir is None else str(Path(monitor_dir, MONITOR_FILE))
        monitor = VecScoreMonitor(env, monitor_file, GYM_GAMES[self.config.game].family.metrics)
        monitor.seed(seed)
        return wrap_batch(monitor, self.vec_wrappers, self.frame_stack, training)

    def make_sweep(self, levels: range, repeats: int = 1) -> VecEnv:
        """One env for each seed in ``levels``, ``repeats`` times over."""
        env = DummyVecEnv([partial(self._episode_env, seed) for _ in range(repeats) for seed in levels])
        return wrap_batch(env, self.vec_wrappers, self.frame_stack, training=False)

    def frames_per_step(self) -> int:
        with closing(self._single_env(False, None)) as env:
            env.reset(seed=0)
            before = env.get_wrapper_attr("frames_played")
            return int(env.step(env.action_space.sample())[4]["frames_played"] - before)

    def video_fps(self) -> int:
        with closing(self._single_env(False, None)) as env:
            return max(1, round(env.metadata["render_fps"] / self.frames_per_step()))

    def replay(self, level: int, actions: Sequence[int]) -> Iterator[tuple[np.ndarray, float]]:
        """For each step, the picture on which its action was taken and the return until then."""
        with closing(self._episode_env(level, "rgb_array")) as env:
            env.reset()
            score = 0.0
            for action in actions:
                yield np.array(env.render()), score
                _, reward, terminated, truncated, _ = env.step(action)
                score += float(reward)
                if terminated or truncated:
                    env.reset()

    def _single_env(self, training: bool, render_mode: str | None) -> ScoreKeeper:
        env = make_game(self.config.game, **self.config.kwargs, render_mode=render_mode)
        wrappers = list(self.env_wrappers)
        # A rotation replaces all that is inside it, so the tally goes outside.
        if wrappers and wrappers[0][0] is StageRotation:
            env = StageRotation(env, **wrappers.pop(0)[1])
        env = tally = FrameTally(env)
        for wrapper, kwargs in wrappers:
            if wrapper is StageRotation:
                raise ValueError("StageRotation must be the first env_wrapper")
            env = wrapper(env, **kwargs)
        return ScoreKeeper(env, tally, GYM_GAMES[self.config.game].family.metrics, raw_rewards=not training)

    def _episode_env(self, seed: int, render_mode: str | None = None) -> gym.Env[Any, Any]:
        return OneEpisode(self._single_env(False, render_mode), seed)

    def _worker_env(self, training: bool, render_mode: str | None) -> gym.Env[Any, Any]:
        # Ctrl-C reaches the workers too, and they must finish the step after which the model is saved.
        if self.vec_env_class is not DummyVecEnv and multiprocessing.parent_process():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        if render_mode != "human":
            return self._single_env(training, render_mode)
        env = self._single_env(training, "rgb_array")
        env.metadata = {**env.metadata, "render_fps": self.video_fps()}
        return gym.wrappers.HumanRendering(env)


Setup = EnvSetup | GymSetup


def make_setup(game: str, hyperparams: Mapping[str, Any]) -> Setup:
    return (GymSetup if game in GYM_GAMES else EnvSetup).from_hyperparams(game, hyperparams)
