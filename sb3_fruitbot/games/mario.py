"""Super Mario Bros, from either generation of ``gym-super-mario-bros``."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym

from sb3_fruitbot.games.wrappers import StageRotation
from sb3_fruitbot.validation import check_choice

_MOVES = {"right_only": "RIGHT_ONLY", "simple": "SIMPLE_MOVEMENT", "complex": "COMPLEX_MOVEMENT"}


def make_mario(
    stages: Sequence[str] = ("1-1",), moves: str = "right_only", render_mode: str | None = None
) -> gym.Env[Any, Any]:
    """
    An episode is one life on one stage.

    :param stages: Played in turn
    :param moves: ``right_only``, ``simple`` or ``complex``
    """
    moves = check_choice("moves", moves, _MOVES)
    first, *others = (partial(_make_stage, stage, moves, render_mode) for stage in check_stages("stages", stages))
    return StageRotation(first(), others)


def check_stages(what: str, stages: Any) -> list[str]:
    stages = [stages] if isinstance(stages, str) else stages
    if not stages or not isinstance(stages, Sequence) or not all(re.fullmatch("[1-8]-[1-4]", str(stage)) for stage in stages):
        raise ValueError(f"{what} must list stages from '1-1' to '8-4', not {stages!r}")
    return list(stages)


def _make_stage(stage: str, moves: str, render_mode: str | None) -> gym.Env[Any, Any]:
    from gym_super_mario_bros import SuperMarioBrosEnv, actions
    from nes_py.wrappers import JoypadSpace

    game = SuperMarioBrosEnv(target=tuple(map(int, stage.split("-"))))
    env = JoypadSpace(game, getattr(actions, _MOVES[moves]))
    if isinstance(env, gym.Env):
        game.render_mode = render_mode
    else:
        # Before Python 3.13 there is only release 7, which is written for the old gym.
        from shimmy import GymV21CompatibilityV0

        env = GymV21CompatibilityV0(env=env, render_mode=render_mode)
        env.metadata = {"render_modes": ["rgb_array"], "render_fps": 60}
    # The emulator draws every frame into one array.
    return gym.wrappers.TransformObservation(env, lambda screen: screen.copy(), None)
