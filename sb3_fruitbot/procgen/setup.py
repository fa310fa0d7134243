"""A game with its wrappers, as a zoo entry describes it, and the envs for training and evaluation that follow."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecMonitor

from sb3_fruitbot.procgen.config import GameConfig
from sb3_fruitbot.procgen.engines.seeds import spawn_seeds
from sb3_fruitbot.procgen.env import ProcgenEnv
from sb3_fruitbot.procgen.vec_env import MONITOR_FILE, MONITOR_KEYS, LevelSweepVecEnv, ProcgenVecEnv
from sb3_fruitbot.procgen.wrappers import TrainingOnlyWrapper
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
        return self._wrap(VecMonitor(env, monitor_file, MONITOR_KEYS), training)

    def make_sweep(self, levels: range, repeats: int = 1) -> VecEnv:
        """Evaluation envs whose first episodes are on ``levels``, in order, ``repeats`` times over."""
        env: VecEnv
        if self.env_wrappers:
            configs = [replace(self.config, levels=range(level, level + 1)) for level in levels] * repeats
            env = DummyVecEnv([partial(self._single_env, config, None) for config in configs])
        else:
            env = LevelSweepVecEnv(replace(self.config, levels=levels), len(levels) * repeats)
        return self._wrap(env, training=False)

    def _single_env(self, config: GameConfig, render_mode: str | None) -> gym.Env[Any, Any]:
        env: gym.Env[Any, Any] = ProcgenEnv(render_mode=render_mode, **config.to_kwargs())
        for wrapper, kwargs in self.env_wrappers:
            env = wrapper(env, **kwargs)
        return env

    def _wrap(self, env: VecEnv, training: bool) -> VecEnv:
        for wrapper, kwargs in self.vec_wrappers:
            if training or not (isinstance(wrapper, type) and issubclass(wrapper, TrainingOnlyWrapper)):
                env = wrapper(env, **kwargs)
        return VecFrameStack(env, self.frame_stack) if self.frame_stack else env


class _SeparateEnvs(DummyVecEnv):
    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        self._seeds = list(spawn_seeds(seed, self.num_envs))
        return self._seeds


def count_frames(env: VecEnv) -> int:
    """The game frames that an env made by :class:`EnvSetup` has played."""
    base = env.unwrapped
    return base.frames_played if isinstance(base, ProcgenVecEnv) else sum(base.get_attr("frames_played"))
