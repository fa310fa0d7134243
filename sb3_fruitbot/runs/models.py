"""Turning a run's settings into a model with its training env."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer, RolloutBuffer
from stable_baselines3.common.noise import ActionNoise, NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import LinearSchedule, get_device
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.common.predicting import PLAYERS_ATTRIBUTE
from sb3_fruitbot.common.user_modules import allow_imports, named_modules, search_in, searched_folders
from sb3_fruitbot.envs.normalization import normalized_for_training
from sb3_fruitbot.ppo.base import ProcgenAlgorithm
from sb3_fruitbot.ppo.buffers import FrameRolloutBuffer
from sb3_fruitbot.registry import check_algorithm
from sb3_fruitbot.runs.fine_tuning import take_weights
from sb3_fruitbot.settings.arguments import parameters_of
from sb3_fruitbot.settings.entry import RunSettings
from sb3_fruitbot.settings.spec import RunSpec
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.pickles import unpickle

_BUFFERS = {cls.__name__: cls for cls in (RolloutBuffer, FrameRolloutBuffer, ReplayBuffer, DictReplayBuffer, HerReplayBuffer)}


#: These arguments shape its policy, or are no settings.
_KEPT_BY_A_SAVED_MODEL = (
    "policy",
    "policy_kwargs",
    "use_sde",
    "env",
    "seed",
    "device",
    "tensorboard_log",
    "_init_setup_model",
)


def make_model(
    spec: RunSpec, seed: int | None, saved: ModelFile | None = None, vec_env_class: type[VecEnv] = DummyVecEnv, **kwargs: Any
) -> BaseAlgorithm:
    """
    :param saved: A model to continue. It keeps its policy, and takes all other settings from ``spec``.
    :param kwargs: Further arguments of the algorithm
    """
    entry = spec.entry
    try:
        get_device(kwargs.get("device", "auto"))
    except RuntimeError as error:
        raise ValueError(f"Unknown device {kwargs['device']!r}. Valid: auto, cpu, mps, cuda, cuda:N") from error
    env = spec.task.make_env(entry.n_envs, seed, training=True, vec_env_class=_finding_user_modules(vec_env_class))
    if entry.normalize:
        env = normalized_for_training(env, **{"gamma": entry.gamma, **entry.normalize.model_dump(exclude_none=True)})
    if spec.algo == "ppo" and isinstance(env.observation_space, spaces.Box):
        kwargs["rollout_buffer_class"] = FrameRolloutBuffer
    if entry.noise_type:
        kwargs["action_noise"] = _action_noise(entry, env.action_space)
    for key, value in spec.algorithm_arguments.items():
        kwargs[key] = _argument(key, value)

    if saved is None:
        model = spec.algorithm_class(policy=spec.policy_class, env=env, seed=seed, policy_kwargs=spec.policy_kwargs, **kwargs)
        if spec.fine_tuned:
            take_weights(model.policy, spec.fine_tuned)
    else:
        # The model's policy, and so its algorithm's class, may not be that of the entry, if its own is not recorded.
        model = saved.load_model(spec.named_algorithm, env=env, seed=seed, **_all_settings(spec, kwargs))
    setattr(model, PLAYERS_ATTRIBUTE, entry.player)
    check_algorithm(model)
    if isinstance(model, ProcgenAlgorithm):
        model.check_can_learn()
    return model


def _all_settings(spec: RunSpec, arguments: dict[str, Any]) -> dict[str, Any]:
    """The attributes that the arguments give a new model. A saved one would keep its old value of any that they leave out."""
    blank = spec.algorithm_class(policy=spec.policy_class, env=None, _init_setup_model=False, **arguments)
    names = [name for name in parameters_of(spec.algorithm_class)[0] if name not in _KEPT_BY_A_SAVED_MODEL]
    attributes = [attribute for name in names for attribute in (name, f"_{name}") if hasattr(blank, attribute)]
    return arguments | {attribute: getattr(blank, attribute) for attribute in attributes}


def _finding_user_modules(vec_env_class: type[VecEnv]) -> Callable[..., VecEnv]:
    """A worker process must be told which of the user's modules it may import, before it unpickles its env."""
    if vec_env_class is DummyVecEnv:
        return DummyVecEnv

    def make_batch(makers: list[Callable[[], gym.Env]]) -> VecEnv:
        told = [partial(_make_in_worker, searched_folders(), named_modules(), cloudpickle.dumps(maker)) for maker in makers]
        return vec_env_class(told)  # type: ignore[call-arg, arg-type]

    return make_batch


def _make_in_worker(folders: list[Path], modules: list[str], maker: bytes) -> gym.Env:
    for folder in folders:
        search_in(folder)
    allow_imports(modules)
    return unpickle(maker)()


def _argument(key: str, value: Any) -> Any:
    if isinstance(value, str) and value.startswith("lin_"):
        start = float(value.removeprefix("lin_"))
        # SB3 takes no schedule for the entropy's coefficient, so a callback lowers that.
        return start if key == "ent_coef" else LinearSchedule(start, 0.0, 1.0)
    if key.endswith("_buffer_class") and value is not None:
        return resolve(key, value, _BUFFERS)
    if key == "train_freq" and isinstance(value, list):
        return tuple(value)
    return value


def _action_noise(entry: RunSettings, action_space: spaces.Space[Any]) -> ActionNoise:
    if not isinstance(action_space, spaces.Box) or entry.noise_std is None:
        raise ValueError("noise_type needs continuous actions, and a noise_std")
    noise_class = NormalActionNoise if entry.noise_type == "normal" else OrnsteinUhlenbeckActionNoise
    return noise_class(np.zeros(action_space.shape), np.full(action_space.shape, entry.noise_std))
