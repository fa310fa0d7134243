"""The ids of the games that have no levels, and how each is made."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from sb3_fruitbot.games.mario import make_mario
from sb3_fruitbot.games.snake import SnakeEnv


def _make_minigrid(env_id: str, render_mode: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
    return gym.make(f"minigrid:{env_id}", render_mode=render_mode, **kwargs)


def _make_atari(env_id: str, render_mode: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return gym.make(env_id, render_mode=render_mode, **kwargs)


@dataclass(frozen=True)
class Family:
    """
    :param extra: The extra of this package that installs ``modules``
    :param metrics: Keys of an episode's last info that are logged and reported
    """

    make: Callable[..., gym.Env[Any, Any]]
    extra: str = ""
    modules: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class Game:
    family: Family
    defaults: dict[str, Any] = field(default_factory=dict)


_MINIGRID = Family(_make_minigrid, "minigrid", ("minigrid",))
_ATARI = Family(_make_atari, "atari", ("ale_py", "cv2"))
_MARIO = Family(make_mario, "mario", ("gym_super_mario_bros", "cv2"), metrics=("x_pos", "flag_get"))
_DOORKEY = Game(_MINIGRID, {"env_id": "MiniGrid-DoorKey-8x8-v0"})
_BREAKOUT = Game(_ATARI, {"env_id": "BreakoutNoFrameskip-v4"})

#: The zoo finds an entry by its env's id, so each entry has an id, and some ids share a game.
GYM_GAMES = {
    "minigrid-empty-icm": Game(_MINIGRID, {"env_id": "MiniGrid-Empty-8x8-v0"}),
    "minigrid-fourrooms-icm": Game(_MINIGRID, {"env_id": "MiniGrid-FourRooms-v0"}),
    "minigrid-doorkey": _DOORKEY,
    "minigrid-doorkey-icm": _DOORKEY,
    "minigrid-doorkey-tv-icm": _DOORKEY,
    "mario": Game(_MARIO, {"stages": ["1-1"]}),
    "breakout-icm": _BREAKOUT,
    "breakout-tv-icm": _BREAKOUT,
    "breakout-icm-only": _BREAKOUT,
    "snake": Game(Family(SnakeEnv)),
}


def check_installed(game: str) -> None:
    family = GYM_GAMES[game].family
    if not all(map(importlib.util.find_spec, family.modules)):
        raise ImportError(
            f"{game} needs the {family.extra} extra. In a clone of sb3-fruitbot: pip install '.[{family.extra}]'"
        )


def make_game(game_id: str, **kwargs: Any) -> gym.Env[Any, Any]:
    """The game without its entry's wrappers."""
    check_installed(game_id)
    game = GYM_GAMES[game_id]
    try:
        return game.family.make(**{**game.defaults, **kwargs})
    except (gym.error.Error, TypeError) as error:
        raise ValueError(f"Cannot make {game_id} with the env_kwargs {kwargs}: {error}") from error


ENTRY_POINT = f"{__name__}:{make_game.__name__}"


def register_gym_games() -> None:
    # A user's own env may already have a name as plain as "snake".
    for game in sorted(GYM_GAMES.keys() - gym.registry.keys()):
        gym.register(game, entry_point=ENTRY_POINT, kwargs={"game_id": game}, disable_env_checker=True)
