"""Bringing what a run or a model says of itself to today's form. All of it is plain data, before and after."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import LinearSchedule

from sb3_fruitbot.common.lookup import map_settings
from sb3_fruitbot.common.privacy import name_of_instance
from sb3_fruitbot.envs.levels import N_HELD_OUT_LEVELS, Levels
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.storage.migrations.modules import present_path

_NOT_IMPORTABLE = ("__main__.", "<run_path>.", "<locals>.")


def migrate_record(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's record of any format, as today's."""
    record = map_settings(_with_present_path, stored)
    if record["format"] == 1:
        # Format 1 had three lists: of levels with a game and a mode, of levels without, and of Mario's stages.
        levels = [Levels(*training) for training in record.pop("earlier_trainings", ())]
        levels += [Levels(None, None, *bounds) for bounds in record.get("earlier_levels", ())]
        levels += [Levels("mario", stage, 0, N_HELD_OUT_LEVELS) for stage in record.pop("earlier_stages", ())]
        # It also showed the arguments of every instance, and so a callback's token.
        for key in record.keys() & {"hyperparams", "pickles"}:
            record[key] = map_settings(_without_arguments, record[key])
        record.update(format=2, earlier_levels=[asdict(each) for each in levels])
    return record


def _with_present_path(value: object) -> object:
    if isinstance(value, str):
        return present_path(value)
    return value


def _without_arguments(value: object) -> object:
    if isinstance(value, str) and (instance := re.fullmatch(r"([\w<>]+\.[\w.<>]+)\((.*)\)( #\d+)?", value, re.DOTALL)):
        return name_of_instance(instance[1], instance[2]) + (instance[3] or "")
    return value


def migrate_history(stored: dict[str, Any]) -> dict[str, Any]:
    """A model's history of any format, as today's."""
    if "format" in stored:
        return stored
    history: dict[str, Any] = {"own_predict": None, "env_wrappers": [], **stored}
    unplaced = [Levels(None, None, *bounds) for bounds in history["levels"]]
    if "trainings" in history:
        placed = [Levels(*training) for training in history.pop("trainings")]
    else:
        # Only the latest training had its game, and its levels stood among the others.
        placed = [GameConfig.parse(history["game"], **history["env_kwargs"]).levels]
        unplaced = [levels for levels in unplaced if levels.numbers != placed[0].numbers]
    return {**history, "format": 2, "levels": [asdict(levels) for levels in [*placed, *unplaced]]}


def settings_kept_by_sb3(hyperparams: dict[str, Any], pickles: dict[str, str]) -> dict[str, str]:
    """
    The earliest records have only the names of a script's or a config's classes, and no pickles.

    :return: For each setting with such a name, the attribute of the model that holds the class itself
    """
    if pickles:
        return {}
    attributes = {"policy": "policy_class", "policy_kwargs": "policy_kwargs"}
    return {
        key: name for key, name in attributes.items() if any(mark in str(hyperparams.get(key)) for mark in _NOT_IMPORTABLE)
    }


def mend_schedule(model: BaseAlgorithm) -> None:
    """The zoo's schedule, which the earliest runs hold, goes below zero when the last rollout passes the budget."""
    if type(model.learning_rate).__name__ == "SimpleLinearSchedule":
        model.learning_rate = LinearSchedule(model.lr_schedule(1), 0.0, 1.0)
        model._setup_lr_schedule()


def method_from_folder(folder: Path) -> str | None:
    """The earliest runs store no name for their method. Those of a sweep have it as the name of their setting's folder."""
    if not re.fullmatch(r"seed\d+", folder.name):
        return None
    return re.sub(r",?env=[^,]*", "", folder.resolve().parent.name).strip(",") or "base"
