"""What a dataset says of how it was made. It holds no paths, since datasets are shared."""

import hashlib
import importlib.metadata
import os
from typing import Any

from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.storage.models import find_model
from sb3_fruitbot.storage.shipped import shipped_name
from sb3_fruitbot.tasks.base import Task


def describe_model(source: Any, trained: TrainedModel) -> dict[str, Any]:
    """:param source: What the user passed as the model"""
    name, sha256 = type(source).__name__, None
    if isinstance(source, str | os.PathLike):
        path = find_model(source)
        name, sha256 = shipped_name(path) or path.name, hashlib.sha256(path.read_bytes()).hexdigest()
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
