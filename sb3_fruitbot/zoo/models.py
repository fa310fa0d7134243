"""Turning a zoo entry into a model with its training env."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gymnasium import spaces
from rl_zoo3.exp_manager import ExperimentManager
from rl_zoo3.utils import ALGOS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from sb3_fruitbot.games.setup import GymSetup, make_setup
from sb3_fruitbot.planner.policy_base import PlannerPolicyBase
from sb3_fruitbot.planner.update import check_planner_env
from sb3_fruitbot.training.buffers import FrameRolloutBuffer
from sb3_fruitbot.zoo.checks import ZOO_KEYS, resolve_policy


def make_model(
    game: str,
    algo: str,
    entry: dict[str, Any],
    seed: int | None,
    saved: Path | None = None,
    vec_env_class: Any = DummyVecEnv,
    **kwargs: Any,
) -> BaseAlgorithm:
    """
    :param saved: A model to continue. It keeps its policy, and takes all other settings from the entry.
    :param vec_env_class: For games other than Procgen's, which batch themselves
    :param kwargs: Further arguments of the algorithm
    """
    setup = make_setup(game, entry)
    if isinstance(setup, GymSetup):
        setup = replace(setup, vec_env_class=vec_env_class)
    env = setup.make(entry.get("n_envs", 1), seed, training=True)
    if entry.get("normalize"):
        env = VecNormalize(env, **{**entry["normalize"], "gamma": entry.get("gamma", 0.99)})
    settings = {key: value for key, value in entry.items() if key not in (*ZOO_KEYS, "policy", "policy_kwargs")}
    kwargs.update(ExperimentManager._preprocess_schedules(settings), env=env, seed=seed)
    if algo == "ppo" and isinstance(env.observation_space, spaces.Box):
        kwargs.setdefault("rollout_buffer_class", FrameRolloutBuffer)
    if saved is None:
        policy, policy_kwargs = resolve_policy(entry, algo)
        model = ALGOS[algo](policy=policy, policy_kwargs=policy_kwargs, **kwargs)
    else:
        with saved.open("rb") as file:
            model = ALGOS[algo].load(file, **kwargs)
    if isinstance(model.policy, PlannerPolicyBase):
        check_planner_env(model.policy, env)
    return model
