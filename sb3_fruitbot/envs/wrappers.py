"""Gymnasium wrappers that neither Gymnasium nor SB3 has. In YAML they go under ``env_wrapper``."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from PIL import Image

from sb3_fruitbot.common.checks import check_choice, check_integer, check_number
from sb3_fruitbot.common.randomness import OwnRandomStream

Reset = tuple[Any, dict[str, Any]]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
#: Wider bounds stand for none, and would leave every picture blank.
_WIDEST_PIXEL_RANGE = 2**16


class AllowBacktracking(gym.RewardWrapper[Any, Any]):
    """Reward only what beats the episode's best running total, so that going back to find a way costs nothing."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        self._total = self._best = 0.0
        return self.env.reset(seed=seed, options=options)

    def reward(self, reward: SupportsFloat) -> float:
        self._total += float(reward)
        gain = max(0.0, self._total - self._best)
        self._best += gain
        return gain


class ScaleReward(gym.wrappers.TransformReward[Any, Any]):
    """
    Multiply rewards by a number. Gymnasium's ``TransformReward`` takes a function, which YAML cannot give.

    :param env: Any env
    :param scale: The factor
    """

    def __init__(self, env: gym.Env[Any, Any], scale: float) -> None:
        scale = check_number("scale", scale)
        super().__init__(env, lambda reward: scale * float(reward))


class ButtonCombos(gym.ActionWrapper[Any, Any, Any]):
    """
    Turn a pad of buttons, as Gym Retro's games have, into one discrete action for each useful combination.

    :param env: An env with ``MultiBinary`` actions
    :param combos: The buttons that each action holds down, as in ``[[], [LEFT], [RIGHT, B]]``
    :param buttons: The pad's buttons in order; by default, the env's ``buttons``
    """

    def __init__(self, env: gym.Env[Any, Any], combos: Sequence[Sequence[str]], buttons: Sequence[str] | None = None) -> None:
        super().__init__(env)
        if buttons is None and env.has_wrapper_attr("buttons"):
            buttons = env.get_wrapper_attr("buttons")
        if not isinstance(env.action_space, spaces.MultiBinary) or env.action_space.shape != np.shape(buttons):  # type: ignore[arg-type]
            raise ValueError(
                f"ButtonCombos needs MultiBinary actions and a name for each, not {env.action_space} and {buttons}"
            )
        if len(combos) == 0 or any(isinstance(combo, str) for combo in combos):
            raise ValueError(f"combos must be a list of lists of buttons, such as [[LEFT], [RIGHT, B]], not {combos!r}")
        assert buttons is not None
        # Retro names the unused bits of some pads None.
        names = [button for button in buttons if button]
        self.combos = [[check_choice("button", button, names) for button in combo] for combo in combos]
        self._pads = np.array([[button in combo for button in buttons] for combo in self.combos], env.action_space.dtype)
        self.action_space = spaces.Discrete(len(combos))

    def action(self, action: Any) -> np.ndarray:
        return self._pads[action].copy()

    def get_action_meanings(self) -> list[str]:
        return [" ".join(combo) or "NOOP" for combo in self.combos]


class ShrinkFrames(gym.ObservationWrapper[Any, Any, Any]):
    """
    Bring any env's images to the form of Procgen's: bytes, channels last, and small. Gymnasium's own resizing needs OpenCV.

    :param env: An env whose observations are grey or RGB images, with channels first, last or left out. Unless they are
        bytes, the bounds of their space become 0 and 255.
    :param size: The most pixels of each side. A longer side is squeezed to this, and each new pixel is a mean of old ones.
    :param enlarge: Stretch a shorter side to ``size`` too
    """

    def __init__(self, env: gym.Env[Any, Any], size: int = 64, enlarge: bool = False) -> None:
        super().__init__(env)
        space = env.observation_space
        size = check_integer("size", size, 1, 1024)
        shape = space.shape or ()
        self._is_channels_first = len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3)
        is_image = len(shape) == 2 or (len(shape) == 3 and (self._is_channels_first or shape[2] in (1, 3)))
        if not (isinstance(space, spaces.Box) and is_image):
            raise ValueError(f"ShrinkFrames, with which the general recipe starts, needs grey or RGB images, not {space}")
        #: The values that become 0 and 255, or ``None`` for bytes.
        self.pixel_range = None
        if space.dtype != np.uint8:
            self.pixel_range = float(space.low.min()), float(space.high.max())
            if not 0 < self.pixel_range[1] - self.pixel_range[0] < _WIDEST_PIXEL_RANGE:
                raise ValueError(
                    f"ShrinkFrames scales images by the bounds of their space, such as 0 and 1, and {space} has none"
                )
        height, width, n_colours = self._channels_last(space.low).shape
        self._shape = (size, size, n_colours) if enlarge else (min(height, size), min(width, size), n_colours)
        self.observation_space = spaces.Box(0, 255, self._shape, np.uint8)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        pixels = self._channels_last(np.asarray(observation))
        if self.pixel_range is not None:
            low, high = self.pixel_range
            pixels = ((pixels - low) * (255 / (high - low))).round().clip(0, 255).astype(np.uint8)
        height, width, n_colours = self._shape
        image = Image.fromarray(pixels if n_colours == 3 else pixels[..., 0])
        return np.array(image.resize((width, height), Image.Resampling.BOX)).reshape(self._shape)

    def _channels_last(self, pixels: np.ndarray) -> np.ndarray:
        if self._is_channels_first:
            return np.moveaxis(pixels, 0, -1)
        return np.atleast_3d(pixels)


class NoisyTV(gym.ObservationWrapper[Any, Any, Any]):
    """
    Add a screen of random values to the observation. Nothing can predict it, which can trap an agent that is
    rewarded for surprise (Burda et al. 2018, https://arxiv.org/abs/1808.04355). The game itself is unchanged.

    :param env: An env with ``Box`` observations
    :param size: Rows that the screen adds below an image, or entries that it adds to a vector
    :param remote: The action that changes the picture; by default it changes on every step
    :param high: The screen's values are whole numbers from 0 to this
    """

    def __init__(self, env: gym.Env[Any, Any], size: int = 8, remote: int | None = None, high: int = 255) -> None:
        super().__init__(env)
        space = env.observation_space
        if not isinstance(space, spaces.Box) or not space.shape:
            raise ValueError(f"NoisyTV needs images or vectors as observations, not {space}")
        if remote is not None and remote not in env.action_space:
            raise ValueError(f"The remote must be one of the env's actions, {env.action_space}, not {remote!r}")
        self.remote = remote
        self.high = check_integer("high", high, 1, 255)
        self._screen = np.zeros((check_integer("size", size, 1, 1024), *space.shape[1:]), space.dtype)
        # A limit of 255 is how SB3 recognises an image.
        limit = np.full_like(self._screen, 255 if space.dtype == np.uint8 else high)
        self.observation_space = spaces.Box(
            self.observation(space.low), np.concatenate([space.high, limit]), dtype=limit.dtype.type
        )
        self._noise = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        # Drawing from the env's own generator would change its later episodes.
        if seed is not None:
            self._noise = np.random.default_rng([seed, 1])
        self._change_picture()
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        if self.remote is None or action == self.remote:
            self._change_picture()
        return super().step(action)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return np.concatenate([observation, self._screen])

    def _change_picture(self) -> None:
        self._screen[:] = self._noise.integers(self.high + 1, size=self._screen.shape)


class StageRotation(gym.Wrapper[Any, Any, Any, Any]):
    """
    Play ``env`` and then each of ``other_stages``, one episode each, round and round. A seeded reset goes to stage
    ``seed % n_stages``. This wrapper goes first, since the other stages get none of the wrappers inside it.

    :param other_stages: Gymnasium ids, or functions that make an env. Each is made when it is first played.
    """

    def __init__(self, env: gym.Env[Any, Any], other_stages: Sequence[str | Callable[[], gym.Env[Any, Any]]]) -> None:
        super().__init__(env)
        if isinstance(other_stages, str):
            raise ValueError(f"other_stages must be a list, such as [{other_stages}]")
        self._other_stages = [gym.spec(stage) if isinstance(stage, str) else stage for stage in other_stages]
        self._made = {0: env}
        self._index = -1

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        n_stages = 1 + len(self._other_stages)
        if seed is None:
            self._index = (self._index + 1) % n_stages
        else:
            self._index = seed % n_stages
        if self._index not in self._made:
            self._made[self._index] = self._make(self._other_stages[self._index - 1])
        # One generator runs through all stages, so the first seed decides every later episode.
        generator = self.env.np_random
        self.env = self._made[self._index]
        self.env.np_random = generator
        return self.env.reset(seed=seed, options=options)

    @property
    def frames_played(self) -> int:
        """Of all stages, if they count their own as Procgen's do."""
        return sum(env.get_wrapper_attr("frames_played") for env in self._made.values())

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if "frames_played" in info:
            info["frames_played"] = self.frames_played
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        for env in self._made.values():
            env.close()

    def _make(self, stage: EnvSpec | Callable[[], gym.Env[Any, Any]]) -> gym.Env[Any, Any]:
        if isinstance(stage, EnvSpec):
            env = gym.make(stage, render_mode=self.render_mode)
        else:
            env = stage()
        if env.action_space != self.action_space or env.observation_space.shape != self.observation_space.shape:
            raise ValueError(f"All stages need the same spaces, and those of {env} differ")
        return env


class WithOwnRandomStream(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps an env that draws from the global random numbers apart from the others in its batch."""

    def __init__(self, env: gym.Env[Any, Any], stream: OwnRandomStream) -> None:
        super().__init__(env)
        self._stream = stream

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        with self._stream.drawing():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        with self._stream.drawing():
            return self.env.step(action)
