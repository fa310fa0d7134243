"""Turning a run's settings into a model with its training env."""

from pathlib import Path
from typing import Any

import torch as th
from gymnasium import spaces
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer, RolloutBuffer
from stable_baselines3.common.utils import LinearSchedule, get_device
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from sb3_fruitbot.algorithms.buffers import FrameRolloutBuffer
from sb3_fruitbot.algorithms.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.algorithms.planner.update import check_planner_env
from sb3_fruitbot.experiments.entry import RunSettings
from sb3_fruitbot.experiments.spec import RunSpec
from sb3_fruitbot.lookup import resolve
from sb3_fruitbot.sb3_hooks import check_algorithm
from sb3_fruitbot.storage.models import find_model, load_policy, opening

_BUFFERS = {cls.__name__: cls for cls in (RolloutBuffer, FrameRolloutBuffer, ReplayBuffer, DictReplayBuffer)}


def make_model(
    spec: RunSpec, seed: int | None, saved: Path | None = None, vec_env_class: Any = DummyVecEnv, **kwargs: Any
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
    env = spec.task.make_env(entry.n_envs, seed, training=True, vec_env_class=vec_env_class)
    if entry.normalize:
        env = VecNormalize(env, **{"gamma": entry.gamma, **entry.normalize.model_dump(exclude_none=True)})
    if spec.algo == "ppo" and isinstance(env.observation_space, spaces.Box):
        kwargs["rollout_buffer_class"] = FrameRolloutBuffer
    kwargs.update(
        {key: _argument(key, value) for key, value in spec.hyperparams.items() if key not in RunSettings.model_fields}
    )
    if saved is None:
        model = spec.algorithm_class(policy=spec.policy_class, env=env, seed=seed, policy_kwargs=spec.policy_kwargs, **kwargs)
        if entry.fine_tune:
            _take_weights(model, find_model(entry.fine_tune))
    else:
        # The model's policy may not be that of the entry, if its own is not recorded.
        algorithm = spec.algorithm_class if entry.algorithm else ALGOS[spec.algo]
        with opening(saved), saved.open("rb") as file:
            model = algorithm.load(file, env=env, seed=seed, **kwargs)
    check_algorithm(model)
    if isinstance(model.policy, PlannerPolicyBase):
        check_planner_env(model.policy, env)
    return model


def _argument(key: str, value: Any) -> Any:
    if isinstance(value, str) and value.startswith("lin_"):
        start = float(value.removeprefix("lin_"))
        # SB3 takes no schedule for the entropy's coefficient, so a callback lowers that.
        return start if key == "ent_coef" else LinearSchedule(start, 0.0, 1.0)
    if key.endswith("_buffer_class") and value is not None:
        return resolve(key, value, _BUFFERS)
    return tuple(value) if key == "train_freq" and isinstance(value, list) else value


def _take_weights(model: BaseAlgorithm, path: Path) -> None:
    """Only objectives may be new, or be left behind."""
    # Making the other policy draws random numbers.
    with th.random.fork_rng(devices=[]):
        stored, own = load_policy(path, "cpu").state_dict(), model.policy.state_dict()
    for name in stored.keys() | own.keys():
        shapes = [tuple(weights[name].shape) if name in weights else "absent" for weights in (stored, own)]
        if shapes[0] != shapes[1] and not (name.startswith("objectives.") or name == "mirrored_actions"):
            raise ValueError(f"{path} has another network than these settings: its {name} is {shapes[0]}, not {shapes[1]}")
    fitting = {name: value for name, value in stored.items() if name in own and value.shape == own[name].shape}
    model.policy.load_state_dict(fitting, strict=False)
