"""A game with its wrappers, as a zoo entry describes it, and the envs for training and evaluation that follow."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecMonitor, unwrap_vec_wrapper

from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.engines.seeds import spawn_seeds
from sb3_fruitbot.procgen.env import ProcgenEnv
from sb3_fruitbot.procgen.games import FRAMES_PER_SECOND
from sb3_fruitbot.procgen.levels import LevelSplit
from sb3_fruitbot.procgen.vec_env import MONITOR_FILE, MONITOR_KEYS, LevelSweepVecEnv, ProcgenVecEnv
from sb3_fruitbot.procgen.wrappers import TrainingOnlyWrapper, frames_per_step
from sb3_fruitbot.validation import check_keys, resolve_class

#: A class or function, and its keyword arguments.
Part = tuple[Callable[..., Any], dict[str, Any]]


def parse_parts(key: str, entry: Any) -> list[Part]:
    """Read the zoo's notation for wrappers and callbacks: a dotted path or ``{path: kwargs}``, or a list of those."""
    parts: list[Part] = []
    for item in entry if isinstance(entry, list) else [entry] if entry else []:
        if isinstance(item, dict) and len(item) != 1:
            raise ValueError(f"Each item of {key} names one class, but one has {', '.join(item)}: check the indentation")
        name, kwargs = next(iter(item.items())) if isinstance(item, dict) else (item, None)
        if not isinstance(kwargs, dict | None):
            raise ValueError(f"The arguments of {name} must be key: value pairs, not {kwargs!r}")
        if isinstance(name, str) and "." not in name:
            raise ValueError(f"{key} takes dotted paths, such as sb3_fruitbot.{name}")
        cls: Any = resolve_class(key, name, {})
        if key == "env_wrapper" and isinstance(cls, type) and issubclass(cls, VecEnv):
            raise ValueError(f"{cls.__name__} wraps a whole batch, so list it under vec_env_wrapper")
        parameters = inspect.signature(cls).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            check_keys(f"argument of {cls.__name__}", kwargs or {}, parameters)
        parts.append((cls, kwargs or {}))
    return parts


@dataclass(frozen=True)
class EnvSetup:
    """
    :param env_wrappers: Gymnasium wrappers. They need separate envs, so any of them turns native batching off.
    """

    config: GameConfig
    vec_wrappers: Sequence[Part] = field(default_factory=list)
    env_wrappers: Sequence[Part] = field(default_factory=list)
    frame_stack: int | None = None

    @classmethod
    def from_hyperparams(cls, game: str, hyperparams: Mapping[str, Any]) -> "EnvSetup":
        return cls(
            GameConfig.parse(**{**(hyperparams.get("env_kwargs") or {}), "game": game}),
            parse_parts("vec_env_wrapper", hyperparams.get("vec_env_wrapper")),
            parse_parts("env_wrapper", hyperparams.get("env_wrapper")),
            hyperparams.get("frame_stack"),
        )

    def with_config(self, **changes: Any) -> "EnvSetup":
        return replace(self, config=replace(self.config, **changes))

    def split(self, trained: Sequence[range]) -> LevelSplit:
        if self.config.distribution_mode == "exploration":
            return LevelSplit(self.config.levels, None, None)
        return LevelSplit.around(*trained)

    def final_tests(self, split: LevelSplit) -> dict[str, "EnvSetup"]:
        """What a finished model plays, by label."""
        ranges = {"training": split.train, "unseen": split.test}
        return {label: self.with_config(levels=levels) for label, levels in ranges.items() if levels}

    def make(
        self, n_envs: int, seed: int | None, training: bool, monitor_dir: str | None = None, render_mode: str | None = None
    ) -> VecEnv:
        """Envs that draw their levels at random."""
        env: VecEnv
        if self.env_wrappers:
            env = _SeparateEnvs([partial(self._single_env, self.config, render_mode)] * n_envs)
            env.seed(seed)
        else:
            env = ProcgenVecEnv(self.config, n_envs, seed, render_mode)
        monitor_file = None if monitor_dir is None else str(Path(monitor_dir, MONITOR_FILE))
        return wrap_batch(VecMonitor(env, monitor_file, MONITOR_KEYS), self.vec_wrappers, self.frame_stack, training)

    def make_sweep(self, levels: range, repeats: int = 1) -> VecEnv:
        """Evaluation envs whose first episodes are on ``levels``, in order, ``repeats`` times over."""
        env: VecEnv
        if self.env_wrappers:
            configs = [replace(self.config, levels=range(level, level + 1)) for level in levels] * repeats
            env = DummyVecEnv([partial(self._single_env, config, None) for config in configs])
        else:
            env = LevelSweepVecEnv(replace(self.config, levels=levels), len(levels) * repeats)
        return wrap_batch(env, self.vec_wrappers, self.frame_stack, training=False)

    def frames_per_step(self) -> int:
        with closing(self.make(1, None, training=True)) as env:
            return frames_per_step(env)

    def video_fps(self) -> int:
        return FRAMES_PER_SECOND

    def replay(self, level: int, actions: Sequence[int]) -> Iterator[tuple[np.ndarray, float]]:
        """For each of the game's own actions, the frame on which it was taken and the return until then."""
        with closing(ProcgenEnv(**replace(self.config, levels=range(level, level + 1), engine=None).to_kwargs())) as env:
            frame, score = env.reset()[0], 0.0
            for action in actions:
                yield frame, score
                frame, reward, *_ = env.step(action)
                score += reward

    def _single_env(self, config: GameConfig, render_mode: str | None) -> gym.Env[Any, Any]:
        env: gym.Env[Any, Any] = ProcgenEnv(render_mode=render_mode, **config.to_kwargs())
        for wrapper, kwargs in self.env_wrappers:
            env = wrapper(env, **kwargs)
        return env


def wrap_batch(env: VecEnv, wrappers: Sequence[Part], frame_stack: int | None, training: bool) -> VecEnv:
    for wrapper, kwargs in wrappers:
        if training or not (isinstance(wrapper, type) and issubclass(wrapper, TrainingOnlyWrapper)):
            env = wrapper(env, **kwargs)
    return VecFrameStack(env, frame_stack) if frame_stack else env


class _SeparateEnvs(DummyVecEnv):
    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        self._seeds = list(spawn_seeds(seed, self.num_envs))
        return self._seeds


def count_frames(env: VecEnv) -> int:
    """The game frames that a training env has played."""
    # A VecEnvWrapper looks up what it lacks in the envs inside it.
    monitor: Any = unwrap_vec_wrapper(env, VecMonitor)
    return int(monitor.frames_played if hasattr(monitor, "frames_played") else sum(env.get_attr("frames_played")))
