"""The one way to open a saved model."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import json_to_data, load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, get_device

from sb3_fruitbot.common.lookup import check_may_run, describe_missing, search_in
from sb3_fruitbot.registry import algorithm_for
from sb3_fruitbot.storage.finding import find_model, read_attributes
from sb3_fruitbot.storage.history import RECORD_ATTRIBUTE
from sb3_fruitbot.storage.migrations.records import settings_kept_by_sb3
from sb3_fruitbot.storage.model_info import ModelInfo
from sb3_fruitbot.storage.record import CODE_FOLDER, RunRecord


class ModelFile:
    """
    A saved model. Its file is read once, so all that is taken from it belongs together, even if a run replaces the file.

    :param path: The file itself. :meth:`open` takes any name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = io.BytesIO(path.read_bytes())
        self._attributes = read_attributes(self._content, path)

    @classmethod
    def open(cls, name: str | os.PathLike[str]) -> "ModelFile":
        """:param name: A model file, a run folder, or the name of a shipped agent"""
        return cls(find_model(name))

    def close(self) -> None:
        """Free the weights and the stored samples. :attr:`info` and :attr:`settings` can still be read."""
        self._content.close()

    @property
    def content(self) -> bytes:
        return self._content.getvalue()

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def info(self) -> ModelInfo:
        """What it says of its training, with names in place of the objects among its settings."""
        return ModelInfo.of({**self._attributes, RECORD_ATTRIBUTE: self._attribute(RECORD_ATTRIBUTE)}, self.path)

    @cached_property
    def settings(self) -> RunRecord | None:
        """Its record with the objects of its settings in place, to train it on."""
        self.search_for_code()
        run = self.info.run
        if run is None:
            return None
        kept = {key: self._attribute(name) for key, name in settings_kept_by_sb3(run.hyperparams, run.pickles).items()}
        return run.changed(hyperparams=run.hyperparams | kept).with_objects()

    def search_for_code(self) -> None:
        """Find the user's modules in the working folder or, failing that, among the copies that the model's run keeps."""
        search_in(Path.cwd())
        for parent in self.path.resolve().parents[:2]:
            search_in(parent / CODE_FOLDER)

    def weights(self) -> dict[str, th.Tensor]:
        """The policy's weights. Reading them runs no code."""
        parameters: dict[str, Any] = load_from_zip_file(self._content, load_data=False, device="cpu")[1]
        return parameters["policy"]

    def load_policy(self, device: str = "auto") -> BasePolicy:
        """The policy alone, which needs neither the model's algorithm nor the memory of its rollout."""
        policy_class, kwargs = self._attribute("policy_class"), self._attribute("policy_kwargs")
        spaces = self._attribute("observation_space"), self._attribute("action_space")
        with self._running_its_code():
            if self._attribute("use_sde"):
                kwargs = {**kwargs, "use_sde": True}
            policy = policy_class(*spaces, ConstantSchedule(0.0), **kwargs)
            policy.load_state_dict(self.weights())
        return policy.to(get_device(device))

    def load_model(self, algorithm: type[BaseAlgorithm], **kwargs: Any) -> BaseAlgorithm:
        """
        :param algorithm: SB3's ``PPO`` or ``RecurrentPPO`` stands for our own class, if the model's policy is ours
        :param kwargs: Those of its ``load``
        """
        policy_class = self._attribute("policy_class")
        with self._running_its_code():
            return algorithm_for(algorithm, policy_class).load(self._content, **kwargs)

    def _attribute(self, name: str) -> Any:
        """One of the model's attributes, or ``None`` if it has no such. SB3 pickles those that JSON cannot hold."""
        stored = self._attributes.get(name)
        if not (isinstance(stored, dict) and ":serialized:" in stored):
            return stored
        with self._running_its_code():
            return json_to_data(json.dumps({name: stored}))[name]

    @contextmanager
    def _running_its_code(self) -> Iterator[None]:
        """Surrounds unpickling and building, which may import the user's modules and can raise anything."""
        check_may_run(f"The model {self.path}")
        self.search_for_code()
        try:
            yield
        except ModuleNotFoundError as error:
            raise ValueError(f"Cannot load {self.path}: {describe_missing(str(error.name))}") from error
        except Exception as error:
            raise ValueError(f"Cannot load {self.path}: {type(error).__name__}: {error}") from error
