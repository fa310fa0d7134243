"""A Procgen game as a task."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from sb3_fruitbot.common.checks import check_keys
from sb3_fruitbot.common.lookup import as_list, dotted_path
from sb3_fruitbot.envs.episode import Episode
from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.envs.levels import FIRST_TEST_LEVEL, FRESH, FRESH_NOTE, MIN_TEST_LEVELS, N_HELD_OUT_LEVELS, Levels, Split
from sb3_fruitbot.envs.looks import Look, VecWithLook, WithLook
from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.envs.procgen.config import VISUAL_OPTIONS, GameConfig
from sb3_fruitbot.envs.procgen.engines import engine_version
from sb3_fruitbot.envs.procgen.env import ProcgenEnv
from sb3_fruitbot.envs.procgen.fruitbot import count_food, points_lost
from sb3_fruitbot.envs.procgen.games import FRAMES_PER_SECOND, GAMES
from sb3_fruitbot.envs.procgen.vec_env import MONITOR_KEYS, LevelSweepVecEnv, ProcgenVecEnv
from sb3_fruitbot.envs.procgen.wrappers import is_crash
from sb3_fruitbot.envs.seeds import seed_separate_envs
from sb3_fruitbot.envs.task import Interface, Task, TrainingOnlyWrapper, Wrappers, count_frames

#: A short run gets a short evaluation; from 4M frames on, all test levels are played.
_FRAMES_PER_TEST_LEVEL = 4000


class _SeparateEnvs(DummyVecEnv):
    """Gymnasium's wrappers need an engine for each env."""

    def seed(self, seed: int | None = None) -> list[int | None]:
        return seed_separate_envs(self, seed)


@dataclass(frozen=True)
class ProcgenTask(Task):
    """:param first_test_level: Where the test levels start, unless training has been there"""

    first_test_level: int = FIRST_TEST_LEVEL
    unit = "level"
    logged_metrics: ClassVar[Mapping[str, str]] = {"level_complete": "completion_rate"}

    @classmethod
    def parse(
        cls, game: str, options: dict[str, Any], wrappers: Wrappers, first_test_level: int = FIRST_TEST_LEVEL
    ) -> "ProcgenTask":
        config = GameConfig.parse(**{**options, "game": game})
        return cls(config.game, config.to_kwargs(), config.levels, wrappers, first_test_level)

    @property
    def config(self) -> GameConfig:
        return replace(GameConfig.parse(self.game, **self.options), levels=self.levels)

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return self.config.to_kwargs()

    @property
    def distribution_mode(self) -> str:
        return str(self.options["distribution_mode"])

    @property
    def engine_version(self) -> str:
        return engine_version(self.config.engine)

    @property
    def video_fps(self) -> int:
        return FRAMES_PER_SECOND

    def describe_training(self) -> str:
        return f"{self.distribution_mode} {self.describe()}"

    def for_evaluation(self, distribution_mode: str | None = None, stages: Sequence[str] | None = None) -> Task:
        super().for_evaluation(stages=stages)
        # Both engines play the same game, and the one that trained the model may not be installed here.
        changes = {"engine": None, "distribution_mode": distribution_mode or self.distribution_mode}
        return self.parse(self.game, self.env_kwargs | changes, self.wrappers, self.first_test_level)

    def changed(self, game: str | None, visuals: Mapping[str, bool]) -> Task:
        check_keys("visual option", visuals, VISUAL_OPTIONS)
        # A wrapper for training, such as VecMirror, may not suit the other game.
        batched = [part for part in self.wrappers.batched if not part.is_a(TrainingOnlyWrapper)]
        wrappers = replace(self.wrappers, batched=batched)
        return self.parse(game or self.game, {**self.env_kwargs, **visuals}, wrappers, self.first_test_level)

    def has_look(self, look: Look) -> bool:
        return True

    def normalize(self, returns: Any) -> Any:
        score_range = GAMES[self.game].score_range(self.distribution_mode)
        if score_range is None:
            return None
        low, high = score_range
        return (returns - low) / (high - low)

    def reference_curve(self) -> Any:
        return reference.paper_curve(self.config)

    def split(self, seen: Sequence[Levels]) -> Split:
        if self.distribution_mode != "exploration":
            return Split.around(self.levels, seen, self.first_test_level)
        # This mode has one level, so there is no other to hold out.
        if any(self.levels.overlap(levels) for levels in seen):
            return Split(self.levels, None, None)
        return Split(None, None, self.levels)

    def final_tests(self, split: Split) -> Mapping[str, Task]:
        ranges = {"training": split.train, "unseen": split.test}
        if split.is_fresh:
            ranges = {FRESH: split.test}
        return {label: self.on_levels(levels) for label, levels in ranges.items() if levels}

    def count_tests(self, planned: int | None, frames: int | None) -> int:
        if frames is None:
            return N_HELD_OUT_LEVELS
        return planned or min(max(frames // _FRAMES_PER_TEST_LEVEL, MIN_TEST_LEVELS), N_HELD_OUT_LEVELS)

    def requested(self, start_level: int, num_levels: int) -> Levels:
        return GameConfig.parse(self.game, self.distribution_mode, num_levels, start_level).levels

    def label(self, seen: Sequence[Levels]) -> tuple[str, list[str]]:
        split = self.split(seen)
        known = [("training", levels) for levels in seen if not (split.is_fresh and levels.is_unlimited)]
        if split.train and split.validation:
            known.append(("validation", split.validation))
        notes = []
        for name, levels in known:
            shared = self.levels.overlap(levels)
            if shared:
                notes.append(
                    f"{len(shared):,} of the {len(self.levels):,} levels overlap the {name} levels ({shared.describe()})."
                )
        if notes:
            return "requested", list(dict.fromkeys(notes))
        if split.is_fresh:
            return FRESH, [FRESH_NOTE]
        return "unseen", []

    @property
    def trained_levels(self) -> list[Levels]:
        """With those of any Procgen ids that a ``StageRotation`` plays in turn."""
        rotations = [part for part in self.wrappers.single if part.short_name == "StageRotation"]
        stages = [GAMES_BY_ID.get(str(stage)) for part in rotations for stage in as_list(part.kwargs.get("other_stages"))]
        others = [GameConfig.parse(game, **options).levels for game, options in filter(None, stages) if game in GAMES]
        return [self.levels, *others]

    def make_env(
        self,
        n_envs: int,
        seed: int | None,
        training: bool,
        monitor_file: str | None = None,
        render_mode: str | None = None,
        vec_env_class: Any = DummyVecEnv,
    ) -> VecEnv:
        env: VecEnv
        if self.wrappers.single:
            env = _SeparateEnvs([partial(self._single_env, self.levels, render_mode)] * n_envs)
            env.seed(seed)
        else:
            env = self._with_look(ProcgenVecEnv(self.config, n_envs, seed, render_mode))
        return self.wrappers.wrap_batch(VecMonitor(env, monitor_file, MONITOR_KEYS), training)

    def make_level_envs(self, repeats: int = 1) -> VecEnv:
        env: VecEnv
        if self.wrappers.single:
            levels = [self.levels.at(level, 1) for level in self.levels] * repeats
            env = DummyVecEnv([partial(self._single_env, level, None) for level in levels])
        else:
            env = self._with_look(LevelSweepVecEnv(self.config, len(self.levels) * repeats))
        return self.wrappers.wrap_batch(env, training=False)

    def read_episode(self, last_info: Mapping[str, Any]) -> Episode:
        actions = last_info["episode_actions"].tolist()
        rewards = last_info["episode_rewards"].tolist()
        return Episode(last_info["level_seed"], actions, rewards, last_info["level_complete"], is_crash(last_info))

    def episode_figures(self, episode: Episode) -> dict[str, Any]:
        figures: dict[str, int | None] = {"completed": episode.completed, "crashed": episode.crashed}
        if self.game == "fruitbot":
            figures["fruit"], figures["other_food"] = count_food(episode)
        return figures

    def statistics(self, episodes: Sequence[Episode]) -> dict[str, Any]:
        rows = [self.episode_figures(episode) for episode in episodes]
        means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
        score = self.normalize(float(np.mean([episode.score for episode in episodes])))
        visuals = {key: value for key, value in self.options.items() if key in VISUAL_OPTIONS}
        statistics = {"normalized_score": score, "completion_rate": means["completed"], "visuals": visuals}
        if self.game != "fruitbot":
            return statistics
        return statistics | {
            "fruit": means["fruit"],
            "other_food": means["other_food"],
            "crashes": means["crashed"],
            **points_lost(episodes),
        }

    def replay(self, level: int, actions: Sequence[Any]) -> Iterator[tuple[np.ndarray, float]]:
        options: dict[str, Any] = self.env_kwargs | {"start_level": level, "num_levels": 1, "engine": None}
        env: gym.Env[Any, Any] = ProcgenEnv(self.game, **options)
        if self.wrappers.look:
            env = WithLook(env, self.wrappers.look)
        with closing(env):
            frame, _ = env.reset()
            score = 0.0
            for action in actions:
                yield frame, score
                frame, reward, *_ = env.step(action)
                score += float(reward)

    def _probe(self) -> Interface:
        with closing(self.make_env(1, None, training=True)) as env:
            names = env.get_attr("action_names", 0)[0]
            return Interface(env.observation_space, env.action_space, self._frames_per_step(env), FRAMES_PER_SECOND, names)

    def _frames_per_step(self, env: VecEnv) -> int:
        """Our own wrappers say how many frames a step plays. With any other, a step is played to count them, which is slow."""
        parts = [*self.wrappers.single, *self.wrappers.batched]
        if all(dotted_path(part.load()).startswith("sb3_fruitbot.") for part in parts):
            return getattr(env, "n_frames", 1)
        env.reset()
        before = count_frames(env)
        env.step(np.array([env.action_space.sample()]))
        return max(count_frames(env) - before, getattr(env, "n_frames", 1))

    def _with_look(self, env: VecEnv) -> VecEnv:
        return VecWithLook(env, self.wrappers.look) if self.wrappers.look else env

    def _single_env(self, levels: Levels, render_mode: str | None) -> gym.Env[Any, Any]:
        env: gym.Env[Any, Any] = ProcgenEnv(self.game, render_mode, **self.on_levels(levels).env_kwargs)
        if self.wrappers.look:
            env = WithLook(env, self.wrappers.look)
        for part in self.wrappers.single:
            env = part.make(env)
        return env
