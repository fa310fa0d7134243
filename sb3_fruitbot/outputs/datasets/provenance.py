"""What a dataset says of how it was made. It holds no paths, since datasets are shared."""

import importlib.metadata
from typing import Any

from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.storage.shipped import shipped_name


def describe_model(trained: TrainedModel) -> dict[str, Any]:
    name, sha256 = type(trained.agent.model).__name__, None
    if file := trained.file:
        name, sha256 = shipped_name(file.path) or file.path.name, file.sha256
    return {
        "name": name,
        "sha256": sha256,
        "trained_on": f"{trained.run.game} {trained.run.task.describe_training()}",
        "train_frames": trained.run.frames,
        "players": trained.agent.player_names,
    }


def describe_play(task: Task, model_score: Score) -> dict[str, Any]:
    """:param task: On all the levels that the dataset goes round"""
    return {
        "version": importlib.metadata.version("sb3-fruitbot"),
        "engine": task.engine_version,
        "game": task.game,
        "env_kwargs": task.env_kwargs,
        "model_score": model_score.statistics(),
    }
