"""Changes to how a game looks, under which a trained model can be played."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from sb3_fruitbot.common.checks import check_choice
from sb3_fruitbot.common.lookup import as_list, dotted_path, resolve
from sb3_fruitbot.envs.wrappers import Reset

#: Stands for every standard look that a game has.
ALL_LOOKS = "all"
_NOISE_LEVELS = 16


@dataclass(frozen=True)
class Look:
    """
    :param visuals: Procgen's own options
    :param function: Changes one of the game's frames. If it has a parameter ``generator``, it gets the episode's.
    """

    name: str
    visuals: Mapping[str, bool] = field(default_factory=dict)
    function: Callable[..., np.ndarray] | None = None

    def for_episode(self, level: int) -> Callable[[np.ndarray], np.ndarray]:
        """The change to each frame in turn. Its random numbers depend on the level alone."""
        function = self.function
        assert function is not None
        arguments = {}
        if "generator" in inspect.signature(function).parameters:
            arguments["generator"] = np.random.default_rng(level)

        def change(frame: np.ndarray) -> np.ndarray:
            changed = np.asarray(function(frame.copy(), **arguments))
            if (changed.shape, changed.dtype) != (frame.shape, frame.dtype):
                raise ValueError(
                    f"The look {self.name} must return a frame like the one that it is given, shaped {frame.shape} and of "
                    f"type {frame.dtype}, and not {changed.shape} of {changed.dtype}"
                )
            return changed

        return change


def _other_colours(frame: np.ndarray) -> np.ndarray:
    return frame[..., [1, 2, 0]]


def _grey(frame: np.ndarray) -> np.ndarray:
    return np.broadcast_to((frame @ np.array([0.299, 0.587, 0.114])).round().astype(np.uint8)[..., None], frame.shape)


def _dark(frame: np.ndarray) -> np.ndarray:
    return frame // 2


def _noise(frame: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    return (frame + _NOISE_LEVELS * generator.standard_normal(frame.shape, np.float32)).round().clip(0, 255).astype(np.uint8)


STANDARD_LOOKS = {
    look.name: look
    for look in (
        Look("no_backgrounds", {"use_backgrounds": False}),
        Look("one_theme", {"restrict_themes": True}),
        Look("generated", {"use_generated_assets": True}),
        Look("monochrome", {"use_monochrome_assets": True}),
        Look("other_colours", function=_other_colours),
        Look("grey", function=_grey),
        Look("dark", function=_dark),
        Look("noise", function=_noise),
    )
}


def parse_looks(setting: object, is_available: Callable[[Look], bool]) -> list[Look]:
    """
    :param setting: One or a list of: a standard look's name, ``all``, a function, or a function's dotted path
    :param is_available: Whether the game has a standard look
    """
    looks: dict[str, Look] = {}
    for item in as_list(setting):
        if callable(item) or "." in str(item):
            name = dotted_path(item).rpartition(".")[2].strip("<>")
            found = [Look(name, function=resolve("look", item))]
        elif (name := check_choice("look", item, [ALL_LOOKS, *STANDARD_LOOKS])) == ALL_LOOKS:
            found = list(filter(is_available, STANDARD_LOOKS.values()))
        elif is_available(STANDARD_LOOKS[name]):
            found = [STANDARD_LOOKS[name]]
        else:
            raise ValueError(f"This game cannot be given the look {name}")
        if not found:
            raise ValueError("This game has none of the standard looks, which need RGB images of type uint8")
        for look in found:
            if looks.setdefault(look.name, look) != look:
                raise ValueError(f"Two looks are named {look.name}. Give one function another name")
    return list(looks.values())


class WithLook(gym.ObservationWrapper[Any, Any, Any]):
    """Goes inside a model's own wrappers, which then treat the changed frames as they treat any."""

    def __init__(self, env: gym.Env[Any, Any], look: Look) -> None:
        if not isinstance(env.observation_space, gym.spaces.Box):
            raise ValueError(f"The look {look.name} needs observations that are one array, not {env.observation_space}")
        super().__init__(env)
        self._look = look
        self._change = look.for_episode(0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        observation, info = self.env.reset(seed=seed, options=options)
        level = info.get("level_seed", seed)
        if level is not None:
            self._change = self._look.for_episode(level)
        return self.observation(observation), info

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self._change(observation)


class VecWithLook(VecEnvWrapper):
    """The same for a batch of Procgen games."""

    def __init__(self, venv: VecEnv, look: Look) -> None:
        super().__init__(venv)
        self._look = look

    def reset(self) -> np.ndarray:
        frames = self.venv.reset()
        self._changes = [self._new_change(index) for index in range(self.num_envs)]
        return self._changed(frames)

    def step_wait(self) -> VecEnvStepReturn:
        frames, rewards, dones, infos = self.venv.step_wait()
        for index in np.flatnonzero(dones).tolist():
            infos[index]["terminal_observation"] = self._changes[index](infos[index]["terminal_observation"])
            self._changes[index] = self._new_change(index)
        return self._changed(frames), rewards, dones, infos

    def _new_change(self, index: int) -> Callable[[np.ndarray], np.ndarray]:
        return self._look.for_episode(self.unwrapped.reset_infos[index]["level_seed"])

    def _changed(self, frames: Any) -> np.ndarray:
        # Envs that stand still are left as they are, since nobody looks at them.
        frames = frames.copy()
        for index in self.get_attr("playing", 0)[0]:
            frames[index] = self._changes[index](frames[index])
        return frames
