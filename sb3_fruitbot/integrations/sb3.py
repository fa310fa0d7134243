"""
Every patch of Stable-Baselines3. A model with neither our policy nor our env behaves as it does without them.

They serve two documented uses: our policies in a user's own ``PPO("GmmCnnPolicy", env)``, and the record of its levels
and frames that any model keeps when it learns on one of our games. Runs use our own classes, and need neither.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.integrations import patch
from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.planner.update import PlannerUpdate
from sb3_fruitbot.ppo.base import PathOrFile, ProcgenAlgorithm
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.state import declared_names
from sb3_fruitbot.ppo.update import PPOUpdate
from sb3_fruitbot.registry import POLICIES, check_algorithm
from sb3_fruitbot.storage import history


def patch_sb3() -> None:
    for algorithm, policies in POLICIES.items():
        algorithm.policy_aliases.update({policy.__name__: policy for policy in policies})
    for algorithm in (PPO, RecurrentPPO):
        patch(algorithm, "train", _train)
        patch(algorithm, "collect_rollouts", _collect_rollouts)
        patch(algorithm, "_excluded_save_params", _excluded_save_params)
    patch(BaseAlgorithm, "_setup_learn", _setup_learn)
    patch(BaseAlgorithm, "_update_info_buffer", _update_info_buffer)
    patch(BaseAlgorithm, "save", _save)


def _train(stock: Callable[..., None], model: BaseAlgorithm) -> None:
    twin = _twin(model)
    if twin is None:
        stock(model)
    else:
        type(twin).train(twin)


def _collect_rollouts(
    stock: Callable[..., bool], model: BaseAlgorithm, env: VecEnv, callback: BaseCallback, *args: Any, **kwargs: Any
) -> bool:
    twin = _twin(model)
    if twin is None:
        return stock(model, env, callback, *args, **kwargs)
    with twin._collecting(callback) as recorder:
        return stock(model, env, recorder, *args, **kwargs)


def _excluded_save_params(stock: Callable[..., list[str]], model: BaseAlgorithm) -> list[str]:
    twin = _twin(model)
    if twin is None:
        return stock(model)
    _warn_of_unsaved_state(model)
    return [*stock(model), *twin._working_attributes()]


def _setup_learn(
    stock: Callable[..., tuple[int, BaseCallback]],
    model: BaseAlgorithm,
    total_timesteps: int,
    callback: MaybeCallback = None,
    reset_num_timesteps: bool = True,
    *args: Any,
    **kwargs: Any,
) -> tuple[int, BaseCallback]:
    check_algorithm(model)
    history.note_training(model, reset_num_timesteps)
    return stock(model, total_timesteps, callback, reset_num_timesteps, *args, **kwargs)


def _update_info_buffer(
    stock: Callable[..., None], model: BaseAlgorithm, infos: list[dict[str, Any]], dones: np.ndarray | None = None
) -> None:
    history.note_step(model, infos)
    stock(model, infos, dones)


def _save(stock: Callable[..., None], model: BaseAlgorithm, path: PathOrFile, *args: Any, **kwargs: Any) -> None:
    stock(model, path, *args, **kwargs)
    history.note_saving(model, path)


def _twin(model: BaseAlgorithm) -> ProcgenAlgorithm | None:
    """An object that has our update's methods, and shares all attributes with ``model``. ``None`` if none is needed."""
    if isinstance(model, ProcgenAlgorithm):
        return None
    policy = getattr(model, "policy", None)
    update: type[ProcgenAlgorithm]
    if isinstance(policy, ProcgenPolicyBase):
        update = PPOUpdate
    elif isinstance(policy, PlannerPolicy):
        update = PlannerUpdate
    else:
        return None
    twin: ProcgenAlgorithm = object.__new__(_combined(update, model.__class__))
    twin.__dict__ = model.__dict__
    if "_graphs" not in vars(twin):
        twin._setup_update()
    return twin


@functools.cache
def _combined(update: type, algorithm: type) -> type[Any]:
    return type(algorithm.__name__, (update, algorithm), {})


def _warn_of_unsaved_state(model: BaseAlgorithm) -> None:
    for objective in getattr(model.policy, "objectives", ()):
        if declared_names(objective):
            warnings.warn(
                f"{type(model).__name__} does not save the training_state of {type(objective).__name__}. "
                "sb3_fruitbot.ProcgenPPO and RecurrentProcgenPPO do",
                stacklevel=5,
            )
