"""What a program must do around an exported network, in place of the model's wrappers."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3_fruitbot.common.lookup import Part
from sb3_fruitbot.envs.actions import DiscreteActions
from sb3_fruitbot.envs.atari.handling import AtariHandling
from sb3_fruitbot.envs.gym_task import GymTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.envs.wrappers import ShrinkFrames

_DESCRIBED = (AtariHandling, DiscreteActions, gym.wrappers.RepeatAction, ShrinkFrames, gym.wrappers.TimeLimit)


def is_described(part: Part, task: Task) -> bool:
    """Whether the table says all that this Gymnasium wrapper does to what a model sees and does."""
    is_only_one = sum(other.load() is part.load() for other in task.wrappers.single) == 1
    return isinstance(task, GymTask) and part.load() in _DESCRIBED and (is_only_one or part.is_a(gym.wrappers.TimeLimit))


def describe_use(task: Task, env: VecEnv) -> dict[str, Any]:
    """
    Under ``actions``, each output's name and the game's own actions to play on consecutive frames.
    Under ``frames``, how a frame is prepared, if it is.
    """
    keys = _keys(task, env)
    names = dict(enumerate(task.interface.action_names))
    table: dict[str, Any] = {
        "actions": [{"name": names.get(index, str(index)), "keys": row} for index, row in enumerate(keys)]
    }
    wrappers = [part.load() for part in task.wrappers.single]
    size = list((env.observation_space.shape or ())[:2])
    if AtariHandling in wrappers:
        table["frames"] = {"size": size, "resize": "area", "maximum_of_last": 2}
    elif ShrinkFrames in wrappers:
        table["frames"] = {"size": size, "resize": "box", "pixel_range": env.get_attr("pixel_range", 0)[0] or (0, 255)}
    return table


def _keys(task: Task, env: VecEnv) -> list[Any]:
    if env.has_attr("action_keys"):
        return np.asarray(env.get_attr("action_keys", 0)[0]).tolist()
    assert isinstance(env.action_space, gym.spaces.Discrete)
    actions = np.arange(env.action_space.n)
    if env.has_attr("own_actions"):
        actions = env.get_attr("own_actions", 0)[0]
    elif env.has_attr("unwrapped"):
        actions = actions + getattr(env.get_attr("unwrapped", 0)[0].action_space, "start", 0)
    n_frames = 1
    for name in ("num_repeats", "frame_skip"):
        if task.wrappers.single and env.has_attr(name):
            n_frames *= env.get_attr(name, 0)[0]
    return [[action] * n_frames for action in actions.tolist()]
