"""What a model knows of its own training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sb3_fruitbot.envs.levels import ASSUMED_TRAINING_LEVELS, Levels
from sb3_fruitbot.storage.history import HISTORY_ATTRIBUTE, RECORD_ATTRIBUTE, frames_in
from sb3_fruitbot.storage.migrations.records import migrate_history
from sb3_fruitbot.storage.record import RunRecord


@dataclass
class ModelInfo:
    """
    :param run: All of its training that is known; ``None`` if none is
    :param steps: What it has trained for
    :param steps_left: What remained of its budget when it was saved
    :param gaps: A sentence for each thing that ``run`` assumes or lacks, by its topic
    :param unknown_wrappers: The classes of the batched wrappers that it last trained under, and that ``run`` may lack
    :param env_wrappers: The same for the wrappers of each env
    :param own_predict: The name of the class that last trained it, if that has a ``predict`` of its own
    """

    run: RunRecord | None
    steps: int
    steps_left: int
    gaps: Mapping[str, str]
    unknown_wrappers: Sequence[str] = ()
    env_wrappers: Sequence[str] = ()
    own_predict: str | None = None

    @classmethod
    def of(cls, attributes: Mapping[str, Any], source: object = "The model") -> "ModelInfo":
        """
        :param attributes: Those of a model in memory, or in a file
        :param source: What an error calls the model
        """
        steps = attributes["num_timesteps"]
        run = None
        if stored := attributes.get(RECORD_ATTRIBUTE):
            run = RunRecord.from_dict(stored, source)
        steps_left = max(0, attributes.get("_total_timesteps", 0) - steps)
        if not attributes.get(HISTORY_ATTRIBUTE):
            return cls(run, steps, steps_left, {})
        history = migrate_history(attributes[HISTORY_ATTRIBUTE])
        run, gaps = _with_history(run, history, steps)
        return cls(run, steps, steps_left, gaps, history["unknown_wrappers"], history["env_wrappers"], history["own_predict"])


def _with_history(run: RunRecord | None, history: dict[str, Any], steps: int) -> tuple[RunRecord, dict[str, str]]:
    """The record of a model that the user's own code has trained since ``run``, and the gaps in that record."""
    gaps = {}
    entry = {"env_kwargs": history["env_kwargs"]}
    if run:
        entry = run.hyperparams | entry
    # Wrappers that cannot describe themselves are taken to be those of the run's own entry.
    if not (history["unknown_wrappers"] and run):
        entry.update(history["wrappers"])

    levels = [Levels(**stored) for stored in history["levels"]]
    if not history["is_whole"]:
        levels.append(ASSUMED_TRAINING_LEVELS)
        gaps["levels"] = "The model does not say what it was first trained on. The labels assume levels 0-199."

    latest = RunRecord(game=history["game"], algo="", seed=None, hyperparams=entry, earlier_levels=levels)
    if run:
        kept = run.model_dump(include={"algo", "seed", "reward_statistics", "pickles", "private", "code"})
        latest = latest.after(run).changed(**kept)
    return latest.changed(frames=latest.frames + frames_in(history, steps)), gaps
