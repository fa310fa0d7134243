"""A rollout's frames on the model's device, each held once however many are stacked."""

import numpy as np
import torch as th


class FrameStore:
    """
    Observations are numbered env by env, each env's in the order of play, as SB3's buffers flatten them.

    :param shape: Of an observation: ``(channels, height, width)``
    :param n_stacked: Frames in an observation. As in ``VecFrameStack``, those from before an episode's start are zero.
    """

    def __init__(
        self, n_steps: int, n_envs: int, shape: tuple[int, ...], n_stacked: int, dtype: th.dtype, device: th.device
    ) -> None:
        channels, height, width = shape
        self.n_stacked = n_stacked
        self._n_colours = channels // n_stacked
        n_slots = n_steps + n_stacked - 1
        # Games draw, and convolutions prefer, each pixel's channels side by side. The last row stays blank.
        self._rows = th.zeros(n_envs * n_slots + 1, height, width, self._n_colours, dtype=dtype, device=device)
        self._slots = self._rows[:-1].unflatten(0, (n_envs, n_slots))

    def put(self, step: int, observations: th.Tensor, newest: th.Tensor | None = None) -> None:
        """
        :param observations: Those of all envs at that step, on the store's device
        :param newest: Their newest frames, with channels last, if the older ones are in the store already
        """
        if newest is not None:
            self._slots[:, step + self.n_stacked - 1] = newest
        else:
            frames = observations.movedim(1, 3).unflatten(3, (self.n_stacked, self._n_colours)).movedim(3, 1)
            self._slots[:, step : step + self.n_stacked] = frames

    def index(self, episode_starts: np.ndarray) -> th.Tensor:
        """
        For each observation, the rows of its frames, oldest first.

        :param episode_starts: Shaped ``(steps, envs)``
        """
        n_envs, n_slots = self._slots.shape[:2]
        n_older = self.n_stacked - 1
        rows = np.arange(n_envs * n_slots).reshape(n_envs, n_slots)
        # The frames from before the rollout were stored as they stood, with any zeros.
        episodes = np.pad(episode_starts.T[:, 1:].cumsum(axis=1), [(0, 0), (n_older + 1, 0)])
        rows, episodes = (np.lib.stride_tricks.sliding_window_view(each, self.n_stacked, axis=1) for each in (rows, episodes))
        rows = np.where(episodes == episodes[..., -1:], rows, len(self._rows) - 1)
        return th.as_tensor(rows.reshape(-1, self.n_stacked), device=self._rows.device)

    def take(self, index: th.Tensor) -> th.Tensor:
        """The observations for some rows of :meth:`index`, channels first."""
        frames = [self._rows.index_select(0, rows) for rows in index.T]
        if len(frames) == 1:
            return frames[0].movedim(3, 1)
        stacked = frames[0].new_empty(*frames[0].shape[:3], self.n_stacked * self._n_colours)
        # Channel by channel, a CPU copies whole rows, where cat would copy three bytes at a time.
        for channel, plane in enumerate(plane for frame in frames for plane in frame.unbind(3)):
            stacked[..., channel] = plane
        return stacked.movedim(3, 1)
