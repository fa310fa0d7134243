"""SB3's frame stack, without its slow copies."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecFrameStack


class FastFrameStack(VecFrameStack):
    """With channels last, ``VecFrameStack`` moves three bytes at a time, which takes longer than some games do."""

    @property
    def stacks_channels_last(self) -> bool:
        return len(self.observation_space.shape or ()) == 3 and not self.stacked_obs.channels_first

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        if not self.stacks_channels_last:
            return super().step_wait()
        frames, rewards, dones, infos = self.venv.step_wait()
        old = self.stacked_obs.stacked_obs
        for index in np.flatnonzero(dones):
            stack_last_frame(infos[index], old[index])
        new = self.stacked_obs.stacked_obs = np.empty_like(old)
        push_frames(new, old, frames, dones)
        return new, rewards, dones, infos


def push_frames(new: Any, old: Any, frames: Any, dones: np.ndarray) -> None:
    """Fill ``new`` with the stacks that follow ``old``. The first three are all arrays or all tensors, with channels last."""
    n_colours = frames.shape[-1]
    # One long copy moves every channel down. What it spills into the newest frame's place is overwritten.
    new.reshape(-1)[:-n_colours] = old.reshape(-1)[n_colours:]
    for index in np.flatnonzero(dones).tolist():
        new[index] = 0
    for colour in range(n_colours):
        new[..., colour - n_colours] = frames[..., colour]


def stack_last_frame(info: dict[str, Any], old: np.ndarray) -> None:
    """:param old: The stack from before the step that ended the episode"""
    last = info.get("terminal_observation")
    if last is not None:
        info["terminal_observation"] = np.concatenate([old[..., last.shape[-1] :], last], axis=-1)
