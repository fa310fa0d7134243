"""
Saving what an algorithm and its objectives declare as their ``training_state``.

It lies in the model's zip file, under a name that SB3 passes over. So SB3's own classes can still load the model.
"""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import cloudpickle
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_fruitbot.common.trust import load_tensors
from sb3_fruitbot.ppo.replay import ReplayStore

_MEMBER = "training_state.pt"


class StateAttribute(NamedTuple):
    """One declared attribute. A network, an optimiser and a store are saved by their ``state_dict``, and all else as it is."""

    owner: object
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.name)

    def read(self) -> Any:
        if hasattr(self.value, "state_dict"):
            return self.value.state_dict()
        return self.value

    def restore(self, stored: Any) -> None:
        if hasattr(self.value, "load_state_dict"):
            self.value.load_state_dict(stored)
        elif isinstance(self.value, th.Tensor):
            self.value.data = stored.to(self.value.device)
        else:
            setattr(self.owner, self.name, stored)


def declared_names(owner: object) -> list[str]:
    """A class adds its ``training_state`` to that of its bases."""
    names: list[str] = []
    for declarer in (*reversed(type(owner).__mro__), owner):
        declared = vars(declarer).get("training_state", ())
        names += [declared] if isinstance(declared, str) else declared
    return list(dict.fromkeys(names))


def declared_state(model: BaseAlgorithm) -> dict[str, StateAttribute]:
    """By keys such as ``store``, for the algorithm's own, and ``objectives.0.store``."""
    owners: dict[str, object] = {"": model}
    for index, objective in enumerate(getattr(model.policy, "objectives", ())):
        owners[f"objectives.{index}."] = objective
    state = {}
    for prefix, owner in owners.items():
        for name in declared_names(owner):
            if not hasattr(owner, name):
                raise ValueError(f"{type(owner).__name__} lists {name} in its training_state, and its setup does not set that")
            state[prefix + name] = StateAttribute(owner, name)
    return state


def replay_store_keys(model: BaseAlgorithm) -> list[str]:
    """The part of the state that may take gigabytes, and that only further training needs."""
    return [key for key, attribute in declared_state(model).items() if isinstance(attribute.value, ReplayStore)]


def write_with_state(model_file: io.BytesIO, state: Mapping[str, StateAttribute], destination: IO[bytes]) -> None:
    with zipfile.ZipFile(model_file) as model, zipfile.ZipFile(destination, "w") as archive:
        for name in model.namelist():
            archive.writestr(name, model.read(name))
        with archive.open(_MEMBER, "w", force_zip64=True) as member:
            th.save({key: attribute.read() for key, attribute in state.items()}, member, pickle_module=cloudpickle)


def restore_state(source: Path | IO[bytes], state: Mapping[str, StateAttribute]) -> None:
    """What the file lacks stays as it was set up."""
    with zipfile.ZipFile(source) as archive:
        if not state or _MEMBER not in archive.namelist():
            return
        with archive.open(_MEMBER) as member:
            # torch seeks back and forth, which within a zip file means reading it again each time.
            stored = load_tensors(io.BytesIO(member.read()))
    for key in state.keys() & stored.keys():
        state[key].restore(stored[key])
