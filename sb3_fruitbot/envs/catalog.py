"""The ids of the games that have no levels, and how each is made."""

import importlib.util
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym


def make_minigrid(env_id: str, render_mode: str | None = None, **kwargs: Any) -> gym.Env[Any, Any]:
    return gym.make(f"minigrid:{env_id}", render_mode=render_mode, **kwargs)


@dataclass(frozen=True)
class Family:
    """
    :param maker: The function that makes a game, within this package
    :param extra: The extra of this package that installs ``modules``
    """

    maker: str
    extra: str = ""
    modules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Game:
    family: Family
    defaults: dict[str, Any] = field(default_factory=dict)


_MINIGRID = Family("catalog.make_minigrid", "minigrid", ("minigrid",))
_ATARI = Family("atari.game.make_atari", "atari", ("ale_py", "cv2"))
_MARIO = Family("mario.make_mario", "mario", ("gym_super_mario_bros", "cv2"))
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
    "montezuma-icm": Game(_ATARI, {"env_id": "MontezumaRevengeNoFrameskip-v4"}),
    "retro": Game(Family("retro.RetroGame", "retro", ("stable_retro", "cv2")), {"game": "Airstriker-Genesis-v0"}),
    "snake": Game(Family("snake.SnakeEnv")),
}


def make_game(game_id: str, **kwargs: Any) -> gym.Env[Any, Any]:
    """The game without its entry's wrappers."""
    game = GYM_GAMES[game_id]
    if not all(map(importlib.util.find_spec, game.family.modules)):
        extra = game.family.extra
        raise ImportError(f"{game_id} needs the {extra} extra. In a clone of sb3-fruitbot: pip install '.[{extra}]'")
    module, name = game.family.maker.rsplit(".", 1)
    try:
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)(**{**game.defaults, **kwargs})
    except (gym.error.Error, TypeError) as error:
        raise ValueError(f"Cannot make {game_id} with the env_kwargs {kwargs}: {error}") from error


# With this, gymnasium.make opens the window for render_mode="human", which not all of these games can.
make_game.metadata = {"render_modes": ["rgb_array"]}  # type: ignore[attr-defined]
