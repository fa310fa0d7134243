"""Playing a Procgen game with the keyboard."""

from collections.abc import Collection
from contextlib import closing

import numpy as np

from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.games import ACTION_NAMES
from sb3_fruitbot.envs.procgen.vec_env import ProcgenVecEnv
from sb3_fruitbot.envs.window import Window

_LETTERS = [name.lower() for name in ACTION_NAMES if len(name) == 1]
KEYS = ("left", "right", "up", "down", *_LETTERS)


def action_for(held: Collection[str]) -> int:
    """The game takes a letter or the arrows, never both."""
    if letters := [key for key in _LETTERS if key in held]:
        return ACTION_NAMES.index(letters[0].upper())
    sideways = ("right" in held) - ("left" in held)
    upwards = ("up" in held) - ("down" in held)
    return 3 * (sideways + 1) + upwards + 1


def play_by_keyboard(config: GameConfig, title: str) -> float:
    """One episode, which waits for the first key. Return its score."""
    with closing(Window(title)) as window, closing(ProcgenVecEnv(config, 1)) as env:
        frames = env.reset()
        score = 0.0
        is_over = False
        while not window.held(KEYS):
            window.show(frames[0])
        while not is_over:
            window.show(frames[0])
            frames, (reward,), (is_over,), _ = env.step(np.array([action_for(window.held(KEYS))]))  # type: ignore[assignment]
            score += float(reward)
        return score
