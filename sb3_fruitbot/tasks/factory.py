"""From a game's name and its entry to its task."""

from collections.abc import Mapping
from typing import Any

from sb3_fruitbot.tasks.base import Task, Wrappers
from sb3_fruitbot.tasks.catalog import GYM_GAMES
from sb3_fruitbot.tasks.gym_task import GymTask
from sb3_fruitbot.tasks.mario import MarioTask
from sb3_fruitbot.tasks.procgen.task import ProcgenTask
from sb3_fruitbot.tasks.retro import RetroTask

_GYM_TASKS: dict[str, type[GymTask]] = {"mario": MarioTask, "retro": RetroTask}


def make_task(game: str, entry: Mapping[str, Any]) -> Task:
    options, wrappers = dict(entry.get("env_kwargs") or {}), Wrappers.from_entry(entry)
    if entry.get("task"):
        return GymTask.parse(game, options, wrappers, entry["task"])
    if game in GYM_GAMES:
        return _GYM_TASKS.get(game, GymTask).parse(game, {**GYM_GAMES[game].defaults, **options}, wrappers)
    return ProcgenTask.parse(game, options, wrappers)
