"""The one way to open a saved model."""

import base64
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch as th
from gymnasium import Space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, get_device

from sb3_fruitbot.callbacks.attached import CALLBACKS_ATTRIBUTE
from sb3_fruitbot.common.predicting import PLAYERS_ATTRIBUTE, PREDICTOR_ATTRIBUTE
from sb3_fruitbot.common.trust import NeedsCodeError, digest_of, is_trusted
from sb3_fruitbot.common.user_modules import describe_missing
from sb3_fruitbot.registry import algorithm_for
from sb3_fruitbot.storage.algorithms import infer_algorithm
from sb3_fruitbot.storage.finding import find_model, read_attributes
from sb3_fruitbot.storage.history import RECORD_ATTRIBUTE
from sb3_fruitbot.storage.migrations.records import settings_kept_by_sb3
from sb3_fruitbot.storage.model_info import ModelInfo
from sb3_fruitbot.storage.origin import Origin, kept_code_of
from sb3_fruitbot.storage.pickles import unpickle
from sb3_fruitbot.storage.record import RunRecord

_PICKLE_KEY = ":serialized:"
#: SB3 would make the env that a file names, and write where it says. It works the schedule out again.
_NEVER_LOADED = ("env", "tensorboard_log", "lr_schedule", PLAYERS_ATTRIBUTE, PREDICTOR_ATTRIBUTE, CALLBACKS_ATTRIBUTE)


class ModelFile:
    """
    A saved model. Its file is read once, so all that is taken from it belongs together, even if a run replaces the file.

    Unless it is trusted, it is read as data, and whatever needs more than the allowed names is refused.

    :param path: The file itself. :meth:`open` takes any name.
    :param for_training: Take the user's modules as they are now, and the run's own copies only where there are none
    """

    def __init__(self, path: Path, for_training: bool = False) -> None:
        self.path = path
        self._content = io.BytesIO(path.read_bytes())
        self._attributes = read_attributes(self._content, path)
        record = self._attributes.get(RECORD_ATTRIBUTE)
        if not isinstance(record, dict):
            record = {}
        is_own = is_trusted(self._content, record.get("run_id"))
        self.origin = Origin(str(path), is_own, kept_code_of(record.get("code"), path), for_training)

    @classmethod
    def open(cls, name: str | os.PathLike[str], for_training: bool = False) -> "ModelFile":
        """:param name: A model file, a run folder, or the name of a shipped agent"""
        return cls(find_model(name), for_training)

    def close(self) -> None:
        """Free the weights and the stored samples. :attr:`info` and :attr:`settings` can still be read."""
        self._content.close()

    @property
    def content(self) -> bytes:
        return self._content.getvalue()

    @property
    def sha256(self) -> str:
        return digest_of(self._content)

    @cached_property
    def info(self) -> ModelInfo:
        """What it says of its training, with names in place of the objects among its settings."""
        return ModelInfo.of({**self._attributes, RECORD_ATTRIBUTE: self._attribute(RECORD_ATTRIBUTE)}, self.path)

    @cached_property
    def settings(self) -> RunRecord | None:
        """Its record with the objects of its settings in place, to train it on."""
        run = self.info.run
        if run is None:
            return None
        kept = {key: self._attribute(name) for key, name in settings_kept_by_sb3(run.hyperparams, run.pickles).items()}
        return self.origin.restore(run.changed(hyperparams=run.hyperparams | kept))

    @property
    def algorithm(self) -> type[BaseAlgorithm]:
        """The class of SB3's or ours that its attributes belong to. A user's subclass is named only by its record."""
        return infer_algorithm(self._attribute("policy_class"), self._attributes)

    @property
    def spaces(self) -> tuple[Space[Any], Space[Any]]:
        """Of its observations and of its actions."""
        return self._attribute("observation_space"), self._attribute("action_space")

    def weights(self) -> dict[str, th.Tensor]:
        """The policy's weights. Reading them runs no code."""
        with self._loading():
            parameters: dict[str, Any] = load_from_zip_file(self._content, load_data=False, device="cpu")[1]
            return parameters["policy"]

    def load_policy(self, device: str = "auto") -> BasePolicy:
        """The policy alone, which needs neither the model's algorithm nor the memory of its rollout."""
        policy_class, kwargs = self._attribute("policy_class"), self._attribute("policy_kwargs")
        if self._attribute("use_sde"):
            kwargs = {**kwargs, "use_sde": True}
        weights = self.weights()
        with self._loading():
            policy = policy_class(*self.spaces, ConstantSchedule(0.0), **self.origin.with_classes(kwargs))
            policy.load_state_dict(weights)
        return policy.to(get_device(device))

    def load_model(self, algorithm: type[BaseAlgorithm], **kwargs: Any) -> BaseAlgorithm:
        """
        :param algorithm: SB3's ``PPO`` or ``RecurrentPPO`` stands for our own class, if the model's policy is ours
        :param kwargs: Those of its ``load``
        """
        # SB3 unpickles only what it is not given.
        given = {name: kwargs.get(name) for name in self._attributes if name in _NEVER_LOADED or name in kwargs}
        attributes = {name: self._attribute(name) for name in self._attributes if name not in given}
        with self._loading():
            attributes["policy_kwargs"] = self.origin.with_classes(attributes["policy_kwargs"])
            algorithm = algorithm_for(algorithm, attributes["policy_class"])
            model = algorithm.load(self._content, custom_objects=attributes | given, **kwargs)
        self.origin.attach(model)
        return model

    def check_safe_for_sb3(self) -> None:
        """Refuse an untrusted model on which SB3's own ``load``, which obeys any file, would run code."""
        if self.origin.is_trusted:
            return
        for name in _NEVER_LOADED:
            if self._attribute(name) is not None and name not in ("tensorboard_log", "lr_schedule"):
                with self.origin.using():
                    raise NeedsCodeError(f"its attribute {name}")
        self.load_model(self.algorithm, device="cpu", buffer_size=1)

    def _attribute(self, name: str) -> Any:
        """One of the model's attributes, or ``None`` if it has no such. SB3 pickles those that JSON cannot hold."""
        stored = self._attributes.get(name)
        if not (isinstance(stored, dict) and _PICKLE_KEY in stored):
            return stored
        with self._loading():
            return unpickle(base64.b64decode(stored[_PICKLE_KEY]))

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Surrounds unpickling and building, which may import the user's modules and can raise anything."""
        with self.origin.using():
            try:
                yield
            except NeedsCodeError:
                raise
            except ModuleNotFoundError as error:
                raise ValueError(f"Cannot load {self.path}: {describe_missing(str(error.name))}") from error
            except Exception as error:
                raise ValueError(f"Cannot load {self.path}: {type(error).__name__}: {error}") from error
