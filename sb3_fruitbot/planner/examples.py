"""What the planner's model learns from: a frame, and the moves and events that followed it."""

from typing import NamedTuple

import torch as th

from sb3_fruitbot.planner.events import CRASH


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
        in_rollout = steps < n_steps
        steps = steps.clamp(max=n_steps - 1)
        ends = dones[:, steps].long()
        in_episode = ends.cumsum(dim=2) == ends
        parts = frames, moves[:, steps], events[:, steps], in_rollout & in_episode
        return cls(*(part.flatten(0, 1) for part in parts))

    def select(self, indices: th.Tensor) -> "Examples":
        return Examples(*(part.index_select(0, indices) for part in self))

    def before_crashes(self) -> "Examples":
        """The examples whose moves end in a crash."""
        crashes = (self.events[:, :, CRASH].bool() & self.is_known).any(dim=1)
        return self.select(crashes.nonzero()[:, 0])

    def starting_with(self, others: "Examples") -> "Examples":
        """As many examples, of which the first are replaced by ``others``."""
        count = len(others.frames)
        return Examples(*(th.cat([other, own[count:]]) for other, own in zip(others, self, strict=True)))
