"""The attributes of an SB3 model that decide whether its ``predict`` plays through players."""

from contextlib import AbstractContextManager

from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.patching import replaced

#: Takes the place of the ``player`` setting in the model's record, and is written as that is.
PLAYERS_ATTRIBUTE = "fruitbot_players"
#: Holds the players once ``predict`` has made them.
PREDICTOR_ATTRIBUTE = "_fruitbot_predictor"
_SKIPS_PLAYERS = "_fruitbot_skips_players"


def without_players(model: BaseAlgorithm) -> AbstractContextManager[None]:
    """Within this context, the model's ``predict`` is SB3's own."""
    return replaced(model, _SKIPS_PLAYERS, True)


def skips_players(model: BaseAlgorithm) -> bool:
    """Whether the model is within :func:`without_players`."""
    return _SKIPS_PLAYERS in vars(model)
