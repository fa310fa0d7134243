"""What the planner's model learns from: a frame, and the moves and events that followed it."""

from typing import NamedTuple

import torch as th

from sb3_fruitbot.algorithms.planner.events import CRASH


class Examples(NamedTuple):
    """
    :param frames: Shaped ``(examples, height, width, 3)``
    :param moves: Shaped ``(examples, length)``
    :param events: Shaped ``(examples, length, events)``
    :param is_known: False for the moves after the end of the episode, or of the rollout
    """

    frames: th.Tensor
    moves: th.Tensor
    events: th.Tensor
    is_known: th.Tensor

    @classmethod
    def from_rollout(cls, frames: th.Tensor, moves: th.Tensor, events: th.Tensor, dones: th.Tensor, length: int) -> "Examples":
        """One example for each step. The first two axes of each tensor are envs and steps."""
        n_steps = dones.shape[1]
        steps = th.arange(n_steps, device=dones.device)[:, None] + th.arange(length, device=dones.device)
        in_rollout, steps = steps < n_steps, steps.clamp(max=n_steps - 1)
        ends = dones[:, steps].long()
        parts = frames, moves[:, steps], events[:, steps], in_rollout & (ends.cumsum(dim=2) == ends)
        return cls(*(part.flatten(0, 1) for part in parts))

    def select(self, indices: th.Tensor) -> "Examples":
        return Examples(*(part.index_select(0, indices) for part in self))


class CrashMemory:
    """The latest examples that end in a crash. Crashes are the rarest event and the dearest, so they are shown again."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._n_added = 0

    def add(self, examples: Examples) -> None:
        if self._n_added == 0:
            self._stored = Examples(*(part.new_zeros(self.capacity, *part.shape[1:]) for part in examples))
        self._stored = Examples(*(part.to(examples.frames.device) for part in self._stored))
        crashes = (examples.events[:, :, CRASH].bool() & examples.is_known).any(dim=1).nonzero()[-self.capacity :, 0]
        slots = (self._n_added + th.arange(len(crashes), device=crashes.device)) % self.capacity
        for stored, new in zip(self._stored, examples.select(crashes), strict=True):
            stored[slots] = new
        self._n_added += len(crashes)

    def mix_into(self, batch: Examples, count: int) -> Examples:
        """``batch``, with remembered examples in place of its first ``count``."""
        if self._n_added == 0:
            return batch
        remembered = self._stored.select(th.randint(min(self._n_added, self.capacity), (count,), device=batch.frames.device))
        return Examples(*(th.cat([old, new[count:]]) for old, new in zip(remembered, batch, strict=True)))
