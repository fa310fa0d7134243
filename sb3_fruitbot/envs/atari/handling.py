"""How the general recipe plays an Atari game."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common import atari_wrappers

from sb3_fruitbot.common.checks import check_integer

MAX_NOOPS = 30


class AtariHandling(gym.Wrapper[Any, Any, Any, Any]):
    """
    What SB3's ``AtariWrapper`` does, in colour: random no-ops at a game's start, an episode for each life, fire pressed
    to start each life, and rewards clipped to their sign. A run on it is batched by envpool, where that is installed.

    :param env: An Atari game with ``frameskip=1``
    :param frame_skip: Frames for which an action is held. The agent sees the maximum of the last two.
    :param size: Of each side of the image
    """

    def __init__(self, env: gym.Env[Any, Any], frame_skip: int = 4, size: int = 64) -> None:
        if not env.has_wrapper_attr("ale"):
            raise ValueError(f"AtariHandling needs an Atari game, not {env.unwrapped}")
        self.frame_skip = check_integer("frame_skip", frame_skip, 2, 100)
        self.size = check_integer("size", size, 16, 1024)
        self.presses_fire = env.get_wrapper_attr("get_action_meanings")()[1] == "FIRE"
        env = atari_wrappers.NoopResetEnv(env, MAX_NOOPS)
        env = atari_wrappers.MaxAndSkipEnv(env, self.frame_skip)
        env = atari_wrappers.EpisodicLifeEnv(env)
        if self.presses_fire:
            env = atari_wrappers.FireResetEnv(env)
        env = gym.wrappers.ResizeObservation(env, (self.size, self.size))
        super().__init__(atari_wrappers.ClipRewardEnv(env))
