"""SB3's frame stack, without its slow copies."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecFrameStack


class FastFrameStack(VecFrameStack):
    """With channels last, ``VecFrameStack`` moves three bytes at a time, which takes longer than some games do."""

    #: The newest frames of the observations from before the last step, as the env within gave them, if they are known.
    frames_acted_on: Any = None
    _newest_frames: Any = None

    @property
    def stacks_channels_last(self) -> bool:
        return len(self.observation_space.shape or ()) == 3 and not self.stacked_obs.channels_first

    def reset(self) -> Any:
        self._newest_frames = None
        return super().reset()

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        stacker = self.stacked_obs
        if not self.stacks_channels_last:
            return super().step_wait()
        frames, rewards, dones, infos = self.venv.step_wait()
        assert isinstance(frames, np.ndarray)
        # A wrapper may write every step's frames into one array.
        is_overwritten = np.may_share_memory(frames, self._newest_frames)
        self.frames_acted_on = None if is_overwritten else self._newest_frames
        self._newest_frames = frames
        n_colours = frames.shape[-1]
        old = stacker.stacked_obs
        new = np.empty_like(old)
        # One long copy moves every channel down. What it spills into the newest frame's place is overwritten.
        new.reshape(-1)[:-n_colours] = old.reshape(-1)[n_colours:]
        for index in np.flatnonzero(dones):
            last = infos[index].get("terminal_observation")
            if last is not None:
                infos[index]["terminal_observation"] = np.concatenate([old[index, ..., n_colours:], last], axis=-1)
            new[index] = 0
        for colour in range(n_colours):
            new[..., colour - n_colours] = frames[..., colour]
        stacker.stacked_obs = new
        return new, rewards, dones, infos
