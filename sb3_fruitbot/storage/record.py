"""The description of a run that travels inside each of its saved models."""

import json
import pickle
import uuid
from collections.abc import Collection
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sb3_fruitbot.common.checks import describe_invalid
from sb3_fruitbot.common.files import read_json, write_text
from sb3_fruitbot.common.lookup import DOTTED_PATH, leaves_of
from sb3_fruitbot.common.user_modules import Sources, sources_of
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.envs.levels import Levels, Split
from sb3_fruitbot.envs.procgen.many_games import HELD_OUT_OPTION
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.storage import objects
from sb3_fruitbot.storage.migrations.records import migrate_record
from sb3_fruitbot.storage.pickles import texts_in

FORMAT = 2
RUN_FILE = "run.json"
#: The presets that a folder's runs began with.
PRESETS_FILE = "presets.yml"
#: The keys of an entry that playing its model depends on.
PLAYING_KEYS = ("task", "env_kwargs", "env_wrapper", "vec_env_wrapper", "player", "algorithm")


class RunRecord(BaseModel):
    """
    :param algo: Empty for a model from the user's own code, whose ``hyperparams`` describe only its env
    :param hyperparams: The zoo entry, after all overrides
    :param run_id: Stays the same when the run is resumed
    :param earlier_levels: The levels that the model trained on before it had these settings
    :param frames: Game frames of training so far, those of a model that it was fine-tuned from, or taught by, included
    :param seconds: Wall time of training so far
    :param episodes: Training episodes finished so far
    :param best_score: The best validation score so far
    :param reward_statistics: Mean, variance and count of ``VecNormalize``'s returns, for each game in turn
    :param observation_statistics: Those of ``VecNormalize``'s observations, if it scales them
    :param pickles: The classes, functions and instances among ``hyperparams``, by the names that stand for them there
    :param private: The pickles that ``pickles`` only refers to. They are never written with the record.
    :param code: The SHA-256 of each of the user's modules that the settings need, by its path; ``None`` if it is not known
    :param engine: The Procgen engine and its version; ``None`` in other games, and in the earliest runs
    :param precisions: ``float32`` or ``bfloat16``, or both if a resumed run changed it; empty if it is not known
    :param steps_before_budget: What the model had trained for when it was given a further budget
    :param teachers: The agents that it has imitated, each with its ``game``, ``name``, ``sha256`` and ``frames``
    :param method: What the user calls this setting
    """

    game: str
    algo: str
    seed: int | None
    hyperparams: dict[str, Any]
    command: str = ""
    run_id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    earlier_levels: list[Levels] = []
    frames: int = 0
    seconds: float = 0.0
    episodes: int = 0
    best_score: float | None = None
    reward_statistics: list[float] | None = None
    engine: str | None = None
    precisions: list[str] = []
    method: str | None = None
    steps_before_budget: int = 0
    observation_statistics: dict[str, Any] | None = None
    pickles: dict[str, str] = {}
    private: dict[str, str] = Field(default={}, repr=False)
    code: dict[str, str] | None = None
    teachers: list[dict[str, Any]] = []

    @classmethod
    def from_dict(cls, stored: Any, source: object) -> "RunRecord":
        if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
            raise ValueError(f"{source} is damaged: it is not the record of a run")
        if stored["format"] > FORMAT:
            raise ValueError(f"{source} was saved by a later release of sb3-fruitbot: upgrade to open it")
        try:
            record = cls.model_validate(migrate_record(stored))
        except ValidationError as error:
            raise ValueError(f"{source} is damaged: {describe_invalid(error)}") from error
        except TypeError as error:
            raise ValueError(f"{source} is damaged: {error}") from error
        if not isinstance(record.hyperparams.get("env_kwargs") or {}, dict):
            raise ValueError(f"{source} is damaged: its env_kwargs are not key: value pairs")
        return record

    def to_dict(self) -> dict[str, Any]:
        """Plain data that can be shared. Objects go by their names, and it holds no secret and no home folder."""
        fields = {"format": FORMAT, **self._fields()}
        del fields["private"]
        fields["hyperparams"] = objects.as_data(self.hyperparams)[0]
        fields["command"] = self.without_secrets(self.command)
        fields["earlier_levels"] = [asdict(levels) for levels in self.earlier_levels]
        return json.loads(json.dumps(fields))

    def to_job(self) -> dict[str, Any]:
        """Plain data for another process of the user's, with the private settings."""
        return self.to_dict() | {"private": self.private}

    def without_secrets(self, text: str) -> str:
        return objects.without_secrets(text, self.hyperparams)

    def keep_private(self) -> None:
        """Store the private settings in the user's own folder, from which they resume the run."""
        objects.keep_private(self._pickles)

    def needed_sources(self) -> Sources:
        """The user's modules that the settings name, with their imports. A callback's imports may hold secrets."""
        data = self.to_dict()["hyperparams"]
        of_callbacks = self._names_in(data.pop("callback", None), with_pickles=False)
        return sources_of(of_callbacks, with_imports=False) | sources_of(self._names_in(data, True), with_imports=True)

    def _names_in(self, data: Any, with_pickles: bool) -> list[str]:
        """Whatever could be the dotted path of a module."""
        texts = [value for value in leaves_of(data) if isinstance(value, str)]
        names = [name for text in texts for name in DOTTED_PATH.findall(text)]
        if with_pickles:
            for name in self.pickles.keys() & texts:
                names += texts_in(objects.read_pickle(name, self._pickles) or pickle.dumps(None))
        return names

    @property
    def _pickles(self) -> objects.Pickles:
        return objects.Pickles(self.pickles, self.private)

    def with_objects(self, keys: Collection[str] | None = None) -> "RunRecord":
        """
        The record with objects in place of their names. Outside ``reading_only``, this may run any code.

        :param keys: Restore only those under these keys of the entry
        """
        chosen = {key: value for key, value in self.hyperparams.items() if keys is None or key in keys}
        return self.changed(hyperparams=self.hyperparams | objects.with_objects(chosen, self._pickles))

    @classmethod
    def read(cls, folder: Path) -> "RunRecord":
        return cls.from_dict(read_json(folder / RUN_FILE), folder / RUN_FILE)

    def write(self, folder: Path) -> None:
        self.keep_private()
        write_text(folder / RUN_FILE, json.dumps(self.to_dict(), indent=2))

    def changed(self, **changes: Any) -> "RunRecord":
        return RunRecord(**{**self._fields(), **changes})

    def _fields(self) -> dict[str, Any]:
        """pydantic's ``model_dump`` would turn a class that is a dict's key into text."""
        return {name: getattr(self, name) for name in RunRecord.model_fields}

    @cached_property
    def task(self) -> Task:
        return self.task_with({})

    def task_with(self, env_kwargs: dict[str, Any], game: str | None = None) -> Task:
        """The model's task with some of the game's options changed, or on another Procgen game."""
        options = {**(self.hyperparams.get("env_kwargs") or {}), **env_kwargs}
        if game not in (None, self.game):
            options.pop(HELD_OUT_OPTION, None)
        return make_task(game or self.game, self.hyperparams | {"env_kwargs": options}).with_observation_statistics(
            self.observation_statistics
        )

    @property
    def trained_levels(self) -> list[Levels]:
        """All that the model has trained on, the latest first."""
        return list(dict.fromkeys([*self.task.trained_levels, *self.earlier_levels]))

    @property
    def split(self) -> Split:
        return self.task.split(self.trained_levels)

    def after(self, earlier: "RunRecord") -> "RunRecord":
        """This record, for a model that had the training that ``earlier`` describes first."""
        return self.changed(
            earlier_levels=list(dict.fromkeys([*self.earlier_levels, *earlier.trained_levels])),
            frames=earlier.frames,
            teachers=earlier.teachers,
            observation_statistics=earlier.observation_statistics if self._normalizes_observations else None,
        )

    @property
    def _normalizes_observations(self) -> bool:
        normalize = self.hyperparams.get("normalize")
        return isinstance(normalize, dict) and bool(normalize.get("norm_obs", True))
