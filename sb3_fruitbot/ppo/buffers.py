"""A rollout buffer for frames, and reading a finished rollout."""

from collections.abc import Callable, Generator
from functools import cached_property
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from sb3_fruitbot.common.patching import replaced
from sb3_fruitbot.ppo.frame_store import FrameStore

#: The shape under which SB3's buffer spends nothing on observations.
_NO_VALUES = (0,)
#: Gives a step's observations on the device, the number of frames that they stack, and perhaps the newest of those alone.
FrameSource = Callable[[], tuple[th.Tensor, int, th.Tensor | None]]


class FrameRolloutBuffer(RolloutBuffer):
    """
    SB3's buffer, with the same samples. Under this package's algorithms it keeps images in a :class:`FrameStore`.

    ``observations`` is then put together only if it is read. For the rest of that rollout it is what counts, so it may be
    changed in place.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        #: While this is set, it gives the observations that are about to be added, as the policy was given them.
        self.source: FrameSource | None = None
        self._store: FrameStore | None = None
        self._index: th.Tensor | None = None
        super().__init__(*args, **kwargs)

    @cached_property
    def observations(self) -> np.ndarray:  # type: ignore[override]
        if not self.uses_store:
            return np.zeros((self.buffer_size, self.n_envs, *self.obs_shape), self.observation_space.dtype)
        by_env = self.observations_at(slice(None)).cpu().numpy()
        return by_env.reshape(self.n_envs, self.buffer_size, *self.obs_shape).swapaxes(0, 1)

    @property
    def uses_store(self) -> bool:
        """Whether the rollout's observations are in the store, and nowhere else."""
        return self.pos > 0 and "observations" not in vars(self)

    def observations_at(self, samples: th.Tensor | slice) -> th.Tensor:
        """Some of the observations in the store, numbered env by env."""
        assert self._store is not None
        if self._index is None:
            self._index = self._store.index(self.episode_starts)
        return self._store.take(self._index[samples])

    def reset(self) -> None:
        with replaced(self, "obs_shape", _NO_VALUES):
            super().reset()
        del self.observations
        self._index = None

    def add(self, obs: np.ndarray, *args: Any, **kwargs: Any) -> None:
        # Frames that are channels-first in memory too stay so, since their extractor may flatten them with view().
        is_channels_last = len(self.obs_shape) == 3 and (obs.size == 0 or not obs.flags.c_contiguous)
        if self.source is None or not is_channels_last or "observations" in vars(self):
            super().add(obs, *args, **kwargs)
            return
        frames, n_stacked, newest = self.source()
        if self._store is None or self._store.n_stacked != n_stacked:
            self._store = FrameStore(self.buffer_size, self.n_envs, self.obs_shape, n_stacked, frames.dtype, self.device)
        self._store.put(self.pos, frames, newest)
        self._index = None
        no_observations = np.empty((self.buffer_size, *_NO_VALUES))
        with replaced(self, "observations", no_observations):
            super().add(no_observations[0], *args, **kwargs)

    def get(self, batch_size: int | None = None) -> Generator[RolloutBufferSamples, None, None]:
        # SB3 looks for it among the instance's own attributes.
        vars(self)["observations"] = self.observations
        return super().get(batch_size)


def rollout_dones(model: OnPolicyAlgorithm) -> np.ndarray:
    """Whether each step of a model's finished rollout ended its episode, shaped ``(steps, envs)``."""
    assert model._last_episode_starts is not None
    return np.vstack([model.rollout_buffer.episode_starts[1:], model._last_episode_starts]).astype(bool)


def observations_by_env(buffer: RolloutBuffer) -> th.Tensor:
    """A finished rollout's observations on the buffer's device, env by env, each env's in the order of play."""
    if isinstance(buffer, FrameRolloutBuffer) and buffer.uses_store:
        return buffer.observations_at(slice(None))
    return th.as_tensor(buffer.observations).transpose(0, 1).flatten(0, 1).to(buffer.device)
