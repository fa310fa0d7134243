"""A player that does not go round in circles."""

import zlib
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.checks import check_number
from sb3_fruitbot.evaluation.players import Memory, Observations, Player
from sb3_fruitbot.networks.images import count_colours

_NOTHING = np.zeros(0, dtype=np.int64)
#: Keeps a ruled-out action within reach, for when every other has been tried.
LEAST_PROBABILITY = 1e-30


class AvoidRepeatsPlayer(Player):
    """
    Makes an action less likely each time that it was taken in exactly the present frame, earlier in the episode.
    That gets an agent out of a dead end. Where no frame comes twice, it changes nothing.

    :param penalty: Subtracted from the action's logit for each time
    """

    def __init__(self, penalty: float = 3.0) -> None:
        self.penalty = check_number("penalty", penalty, 0)

    def setup(self, env: VecEnv) -> None:
        space = self.observation_space
        if not (isinstance(space, spaces.Box) and isinstance(self.action_space, spaces.Discrete)):
            raise ValueError(
                f"AvoidRepeatsPlayer needs observations that are one array, and discrete actions, not {space} and "
                f"{self.action_space}"
            )
        # A place is the same however it was reached, so of stacked frames only the newest counts.
        self.newest_frame = _newest_frame(space)

    def act(self, observations: Observations, memories: Sequence[Memory]) -> np.ndarray:
        weights = super().act(observations, memories).astype(np.float64)
        for row, memory in enumerate(memories):
            memory["frame"] = zlib.crc32(observations[row][self.newest_frame].tobytes())
            tried = memory.get("actions", _NOTHING)[memory.get("frames", _NOTHING) == memory["frame"]]
            if len(tried) > 0:
                counts = np.bincount(tried, minlength=weights.shape[1])
                logits = np.log(weights[row].clip(LEAST_PROBABILITY)) - self.penalty * counts
                weights[row] = np.exp(logits - logits.max())
        return weights

    def observe(self, memories: Sequence[Memory], actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        for memory, action in zip(memories, actions, strict=True):
            # A player around this one may have chosen without asking it.
            if "frame" not in memory:
                continue
            memory["frames"] = np.append(memory.get("frames", _NOTHING), memory["frame"])
            memory["actions"] = np.append(memory.get("actions", _NOTHING), action)


def _newest_frame(space: spaces.Box) -> tuple[slice, ...]:
    """The index of the newest frame in one observation. Anything but an image is taken whole."""
    if not is_image_space(space):
        return ()
    if is_image_space_channels_first(space):
        return (slice(-count_colours(space.shape[0]), None),)
    return (slice(None), slice(None), slice(-count_colours(space.shape[2]), None))
