"""
Every patch of Stable-Baselines3. A model with neither our policy nor our env behaves as it does without them.

They serve three documented uses: our policies in a user's own ``PPO("GmmCnnPolicy", env)``, a ``predict`` that plays
through a model's players, and the record that any model keeps when it learns on one of our games. That record holds its
levels and frames, and makes the files that it saves the user's own.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.callbacks.attached import CALLBACKS_ATTRIBUTE, with_attached_callbacks
from sb3_fruitbot.common.predicting import PLAYERS_ATTRIBUTE, PREDICTOR_ATTRIBUTE, skips_players, without_players
from sb3_fruitbot.integrations import patch
from sb3_fruitbot.planner.policy import PlannerPolicy
from sb3_fruitbot.planner.update import PlannerUpdate
from sb3_fruitbot.ppo.base import PathOrFile, ProcgenAlgorithm
from sb3_fruitbot.ppo.mirror import MirrorCnnLstmPolicy
from sb3_fruitbot.ppo.policy_base import ProcgenPolicyBase
from sb3_fruitbot.ppo.update import PPOUpdate
from sb3_fruitbot.registry import POLICIES, check_algorithm
from sb3_fruitbot.storage import history

#: Actions, and the state for the next call.
Prediction = tuple[np.ndarray, object]


def patch_sb3() -> None:
    for with_predict in (BaseAlgorithm, DQN, QRDQN, MaskablePPO):
        patch(with_predict, "predict", _predict)
    patch(OffPolicyAlgorithm, "_sample_action", _sample_action)
    # This comes before the patch of PPO's, which takes the inherited method as it is then.
    patch(BaseAlgorithm, "_excluded_save_params", _exclude_our_objects)
    for algorithm, policies in POLICIES.items():
        algorithm.policy_aliases.update({policy.__name__: policy for policy in policies})
    for algorithm in (PPO, RecurrentPPO):
        patch(algorithm, "train", _train)
        patch(algorithm, "collect_rollouts", _collect_rollouts)
        patch(algorithm, "_excluded_save_params", _excluded_save_params)
        patch(algorithm, "save", _save)
        _patch_load(algorithm)
    patch(BaseAlgorithm, "_setup_learn", _setup_learn)
    patch(BaseAlgorithm, "_update_info_buffer", _update_info_buffer)
    # With a declared state, the last three give SB3's own save no path.
    for with_save in (BaseAlgorithm, PPO, RecurrentPPO, ProcgenAlgorithm):
        patch(with_save, "save", _save_as_own)


def _predict(stock: Callable[..., Prediction], model: BaseAlgorithm, *args: Any, **kwargs: Any) -> Prediction:
    setting = _player_setting(model)
    # MirrorCnnPolicy looks in the mirror by itself.
    has_players = bool(setting) or isinstance(getattr(model, "policy", None), MirrorCnnLstmPolicy)
    if not has_players or skips_players(model):
        return stock(model, *args, **kwargs)
    # Every run of the zoo imports this module, and most have no use for evaluation's.
    from sb3_fruitbot.evaluation.predicting import PlayersPredictor

    return PlayersPredictor.of(model, setting).predict(*args, **kwargs)


def _player_setting(model: BaseAlgorithm) -> object:
    if hasattr(model, PLAYERS_ATTRIBUTE):
        return getattr(model, PLAYERS_ATTRIBUTE)
    record = getattr(model, history.RECORD_ATTRIBUTE, None) or {}
    return record.get("hyperparams", {}).get("player")


def _sample_action(
    stock: Callable[..., tuple[np.ndarray, np.ndarray]], model: BaseAlgorithm, *args: Any, **kwargs: Any
) -> tuple[np.ndarray, np.ndarray]:
    """An off-policy algorithm explores with ``predict``, and players have no part in training."""
    with without_players(model):
        return stock(model, *args, **kwargs)


def _exclude_our_objects(stock: Callable[..., list[str]], model: BaseAlgorithm) -> list[str]:
    return [*stock(model), PLAYERS_ATTRIBUTE, PREDICTOR_ATTRIBUTE, CALLBACKS_ATTRIBUTE]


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
    with twin._rollout(callback) as recorder:
        return stock(model, env, recorder, *args, **kwargs)


def _excluded_save_params(stock: Callable[..., list[str]], model: BaseAlgorithm) -> list[str]:
    twin = _twin(model)
    if twin is None:
        return stock(model)
    return [*stock(model), *twin._working_attributes()]


def _save(
    stock: Callable[..., None],
    model: BaseAlgorithm,
    path: PathOrFile,
    exclude: Iterable[str] | None = None,
    include: Iterable[str] | None = None,
) -> None:
    twin = _twin(model)
    if twin is None:
        stock(model, path, exclude, include)
    else:
        twin._save_with_state(functools.partial(stock, model), path, exclude, include)


def _save_as_own(stock: Callable[..., None], model: BaseAlgorithm, path: PathOrFile, *args: Any, **kwargs: Any) -> None:
    stock(model, path, *args, **kwargs)
    history.note_saving(model, path)


def _patch_load(algorithm: type[BaseAlgorithm]) -> None:
    """Make ``load`` restore the declared state. ``patch`` would bind this class method to the class that it patches."""

    @functools.wraps(vars(BaseAlgorithm)["load"].__func__)
    def load(cls: type[BaseAlgorithm], /, path: PathOrFile, *args: Any, **kwargs: Any) -> BaseAlgorithm:
        model: BaseAlgorithm = super(algorithm, cls).load(path, *args, **kwargs)  # type: ignore[misc]
        twin = _twin(model)
        if twin is not None:
            twin._restore_state(path)
        return model

    algorithm.load = classmethod(load)  # type: ignore[method-assign, assignment]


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
    callback = with_attached_callbacks(model, callback)
    return stock(model, total_timesteps, callback, reset_num_timesteps, *args, **kwargs)


def _update_info_buffer(
    stock: Callable[..., None], model: BaseAlgorithm, infos: list[dict[str, Any]], dones: np.ndarray | None = None
) -> None:
    history.note_step(model, infos)
    stock(model, infos, dones)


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
