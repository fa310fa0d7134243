"""The one patch of Gymnasium, for Procgen's own ids, such as ``procgen:procgen-fruitbot-v0``."""

import importlib.util
from collections.abc import Callable

from gymnasium.envs import registration

from sb3_fruitbot.envs.ids import GAMES_BY_ID
from sb3_fruitbot.integrations import patch


def patch_gymnasium() -> None:
    patch(registration, "_find_spec", _find_spec)


def _find_spec(stock: Callable[[str], registration.EnvSpec], env_id: str) -> registration.EnvSpec:
    """``procgen:`` asks Gymnasium to import the official package first, which has no wheels after Python 3.10."""
    if env_id.startswith("procgen:") and env_id in GAMES_BY_ID and importlib.util.find_spec("procgen") is None:
        return stock(env_id.removeprefix("procgen:"))
    return stock(env_id)
