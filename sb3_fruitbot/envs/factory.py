"""From a game's name and its entry to its task."""

from collections.abc import Mapping
from typing import Any

from sb3_fruitbot.envs.atari.task import ALE_ENV, AtariTask
from sb3_fruitbot.envs.catalog import GYM_GAMES
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.levels import FIRST_TEST_LEVEL
from sb3_fruitbot.envs.mario import MarioTask
from sb3_fruitbot.envs.procgen.games import names_several_games
from sb3_fruitbot.envs.procgen.many_games import ManyGamesTask
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.retro import RetroTask
from sb3_fruitbot.envs.task import Task, Wrappers

_GYM_TASKS: dict[str, type[GymTask]] = {"mario": MarioTask, "retro": RetroTask}


def make_task(game: str, entry: Mapping[str, Any]) -> Task:
    options = dict(entry.get("env_kwargs") or {})
    wrappers = Wrappers.from_entry(entry)
    if entry.get("task") == ALE_ENV:
        return AtariTask.parse(game, options, wrappers, ALE_ENV)
    if entry.get("task"):
        return GymTask.parse(game, options, wrappers, entry["task"])
    if game in GYM_GAMES:
        return _GYM_TASKS.get(game, GymTask).parse(game, {**GYM_GAMES[game].defaults, **options}, wrappers)
    first_test_level = (entry.get("evaluation") or {}).get("test_start_level", FIRST_TEST_LEVEL)
    if names_several_games(game):
        return ManyGamesTask.parse(game, options, wrappers, first_test_level)
    return ProcgenTask.parse(game, options, wrappers, first_test_level)
