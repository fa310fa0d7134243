"""What a dataset says of how it was made. It holds no paths, since datasets are shared."""

import importlib.metadata

from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.evaluation.scores import Score
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.storage.objects import as_data
from sb3_fruitbot.storage.shipped import shipped_name


def model_name(trained: TrainedModel) -> str:
    if trained.file is None:
        return type(trained.agent.model).__name__
    return shipped_name(trained.file.path) or trained.file.path.name


def describe_game(task: Task) -> str:
    if task.unit == "level":
        return f"{task.game}, {task.describe_training()}"
    return f"{task.game}, {task.describe()}"


def describe_model(trained: TrainedModel) -> dict[str, object]:
    return {
        "name": model_name(trained),
        "sha256": trained.file.sha256 if trained.file else None,
        "trained_on": f"{trained.run.game} {trained.run.task.describe_training()}",
        "train_frames": trained.run.frames,
        "players": trained.agent.player_names,
    }


def describe_play(task: Task, model_score: Score) -> dict[str, object]:
    """:param task: On all the levels that the dataset goes round"""
    return {
        "version": importlib.metadata.version("sb3-fruitbot"),
        "engine": task.engine_version,
        "game": task.game,
        "env_kwargs": as_data({"env_kwargs": task.env_kwargs})[0]["env_kwargs"],
        "model_score": model_score.statistics(),
    }
