"""A rollout buffer for frames, and reading a finished rollout."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm


class FrameRolloutBuffer(RolloutBuffer):
    """
    SB3's buffer with another memory layout for channels-first images, and the same samples.

    Games draw, and convolutions prefer, each pixel's channels side by side. Keeping that layout, with each env's
    steps together, spares two transpositions of every frame and a copy of the whole rollout.
    """

    def add(self, obs: np.ndarray, *args: Any, **kwargs: Any) -> None:
        # Frames that are channels-first in memory too stay so, since their extractor may flatten them with view().
        if self.pos == 0 and len(self.obs_shape) == 3 and not obs.flags.c_contiguous:
            channels, height, width = self.obs_shape
            if not hasattr(self, "_frames"):
                self._frames = np.zeros((self.n_envs, self.buffer_size, height, width, channels), self.observations.dtype)
            self.observations = self._frames.transpose(1, 0, 4, 2, 3)
        super().add(obs, *args, **kwargs)


def rollout_dones(model: OnPolicyAlgorithm) -> np.ndarray:
    """Whether each step of a model's finished rollout ended its episode, shaped ``(steps, envs)``."""
    assert model._last_episode_starts is not None
    return np.vstack([model.rollout_buffer.episode_starts[1:], model._last_episode_starts]).astype(bool)
