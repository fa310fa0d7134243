"""The ids of this package's games in Gymnasium's registry. An id that the user registers always wins over ours."""

from typing import Any

import gymnasium as gym

from sb3_fruitbot.envs.catalog import GYM_GAMES
from sb3_fruitbot.envs.procgen.games import GAMES

NAMESPACE = "sb3_fruitbot"
#: What Procgen's own ids play unless they are told otherwise.
_OFFICIAL_DEFAULTS = {"distribution_mode": "hard", "num_levels": 0}


def _ids(name: str) -> list[str]:
    """The id in our namespace, and then the shorter ones."""
    own_id = f"{NAMESPACE}/{name}-v0"
    if name.startswith("procgen-"):
        return [own_id, f"{name}-v0", f"procgen:{name}-v0"]
    return [own_id, name]


_GAMES_BY_NAME: dict[str, tuple[str, dict[str, Any]]] = {
    **{game: (game, {}) for game in [*GAMES, *GYM_GAMES]},
    **{f"procgen-{game}": (game, _OFFICIAL_DEFAULTS) for game in GAMES},
}
#: For every id, the game and the options that it implies.
GAMES_BY_ID = {env_id: game for name, game in _GAMES_BY_NAME.items() for env_id in _ids(name)}


def register() -> None:
    for name, (game, options) in _GAMES_BY_NAME.items():
        own_id, *short_ids = _ids(name)
        if game in GAMES:
            gym.register(own_id, f"{__package__}.procgen.env:ProcgenEnv", kwargs={"game": game, **options})
        else:
            gym.register(own_id, f"{__package__}.catalog:make_game", kwargs={"game_id": game}, disable_env_checker=True)
        # Gymnasium finds a spec by its key, and looks for clashes by its name. So `maze` leaves room for a user's `maze-v0`.
        for short_id in short_ids:
            gym.registry.setdefault(short_id, gym.registry[own_id])


def is_ours(env_id: str) -> bool:
    return env_id in GAMES_BY_ID and env_id in gym.registry and gym.registry[env_id].namespace == NAMESPACE
