"""Saving a model with the record of its run, in a form that loads on every supported Python."""

import copy
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

from sb3_fruitbot.common.files import atomic_path
from sb3_fruitbot.common.trust import note_as_own
from sb3_fruitbot.ppo.state import replay_store_keys
from sb3_fruitbot.storage.history import HISTORY_ATTRIBUTE, RECORD_ATTRIBUTE, UNTRUSTED_ATTRIBUTE
from sb3_fruitbot.storage.pickles import without_source_paths
from sb3_fruitbot.storage.record import RunRecord

# The last observations would be most of the file, and a loaded model resets its env anyway.
_NOT_SAVED = (
    "_last_obs",
    "_last_original_obs",
    "_last_episode_starts",
    "_last_lstm_states",
    HISTORY_ATTRIBUTE,
    UNTRUSTED_ATTRIBUTE,
)


_MAY_HOLD_A_SCRIPTS_CODE = ("policy_class", "policy_kwargs", "learning_rate", "lr_schedule", "clip_range", "clip_range_vf")


def save_model(model: BaseAlgorithm, path: Path, run: RunRecord, with_stores: bool = True) -> None:
    """
    :param run: Takes the place of the model's history
    :param with_stores: Also save the samples in its replay stores
    """
    run.keep_private()
    setattr(model, RECORD_ATTRIBUTE, run.to_dict())
    portable: Any = copy.copy(model)
    if is_image_space(model.observation_space):
        portable.observation_space = _Call(spaces.Box, (0, 255, model.observation_space.shape, "uint8"))
    if isinstance(model.action_space, spaces.Discrete):
        portable.action_space = _Call(spaces.Discrete, (int(model.action_space.n),))
    for name in _MAY_HOLD_A_SCRIPTS_CODE:
        if hasattr(model, name):
            setattr(portable, name, _without_source_paths(getattr(model, name)))
    left_out = [] if with_stores else replay_store_keys(model)
    with atomic_path(path) as partial, partial.open("wb") as file:
        portable.save(file, exclude=[*_NOT_SAVED, *left_out])
        file.flush()
        # Before the file has its name, so that no crash leaves a model that its own run refuses.
        note_as_own(partial, run.run_id)


def _without_source_paths(value: object) -> object:
    content = cloudpickle.dumps(value)
    cleaned = without_source_paths(content)
    return value if cleaned is content else _Call(pickle.loads, (cleaned,))


@dataclass
class _Call:
    """Unpickles as a call of ``function``. A space's own pickle from NumPy 2 does not load on Python 3.10's NumPy 1."""

    function: Callable[..., object]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments
