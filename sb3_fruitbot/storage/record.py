"""The description of a run that travels inside each of its saved models."""

import json
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sb3_fruitbot.lookup import dotted_path
from sb3_fruitbot.storage.files import read_json, write_text
from sb3_fruitbot.tasks.base import Exposure, Task
from sb3_fruitbot.tasks.factory import make_task
from sb3_fruitbot.tasks.levels import LevelSplit
from sb3_fruitbot.validation import describe_invalid

FORMAT = 1
RUN_FILE = "run.json"
#: Holds copies of the user's modules that the run's settings name.
CODE_FOLDER = "code"


class RunRecord(BaseModel):
    """
    :param algo: Empty for a model from the user's own code, whose ``hyperparams`` describe only its env
    :param hyperparams: The zoo entry, after all overrides
    :param run_id: Stays the same when the run is resumed
    :param earlier_levels: ``[start, stop]`` of other level ranges that the model has trained on
    :param earlier_stages: The same for Mario's stages
    :param frames: Game frames of training so far, those of a model that it was fine-tuned from included
    :param seconds: Wall time of training so far
    :param episodes: Training episodes finished so far
    :param best_score: The best validation score so far
    :param reward_statistics: Mean, variance and count of ``VecNormalize``'s returns
    :param engine: The Procgen engine and its version; ``None`` in other games, and in the earliest runs
    :param steps_before_budget: What the model had trained for when it was given a further budget
    :param method: What the user calls this setting
    """

    game: str
    algo: str
    seed: int | None
    hyperparams: dict[str, Any]
    command: str = ""
    run_id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    earlier_levels: list[tuple[int, int]] = []
    frames: int = 0
    seconds: float = 0.0
    episodes: int = 0
    best_score: float | None = None
    reward_statistics: list[float] | None = None
    earlier_stages: list[str] = []
    engine: str | None = None
    method: str | None = None
    steps_before_budget: int = 0

    @classmethod
    def from_dict(cls, stored: Any, source: object) -> "RunRecord":
        if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
            raise ValueError(f"{source} is damaged: it is not the record of a run")
        if stored["format"] > FORMAT:
            raise ValueError(f"{source} was saved by a later release of sb3-fruitbot: upgrade to open it")
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            raise ValueError(f"{source} is damaged: {describe_invalid(error)}") from error

    def to_dict(self) -> dict[str, Any]:
        """Plain data, in which classes go by their dotted paths."""
        return json.loads(json.dumps({"format": FORMAT, **self.model_dump()}, default=dotted_path))

    @classmethod
    def read(cls, folder: Path) -> "RunRecord":
        return cls.from_dict(read_json(folder / RUN_FILE), folder / RUN_FILE)

    def write(self, folder: Path) -> None:
        write_text(folder / RUN_FILE, json.dumps(self.to_dict(), indent=2))

    def changed(self, **changes: Any) -> "RunRecord":
        return RunRecord(**{**self.model_dump(), **changes})

    @cached_property
    def task(self) -> Task:
        return make_task(self.game, self.hyperparams)

    @property
    def exposure(self) -> Exposure:
        levels = dict.fromkeys([self.task.levels, *(range(*bounds) for bounds in self.earlier_levels)])
        return Exposure(list(levels), sorted({*self.task.stages, *self.earlier_stages}))

    @property
    def split(self) -> LevelSplit:
        return self.task.split(self.exposure)

    def after(self, earlier: "RunRecord") -> "RunRecord":
        """This record, for a model that had the training that ``earlier`` describes first."""
        levels = [(levels.start, levels.stop) for levels in earlier.exposure.levels if levels != self.task.levels]
        return self.changed(
            earlier_levels=[*self.earlier_levels, *levels], earlier_stages=earlier.exposure.stages, frames=earlier.frames
        )
