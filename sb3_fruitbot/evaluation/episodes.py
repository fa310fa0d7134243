"""Playing each of a task's levels to its end."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.evaluation.agent import Agent, Decision
from sb3_fruitbot.tasks.base import Task
from sb3_fruitbot.tasks.episode import Episode


def play_levels(
    policy: BasePolicy,
    task: Task,
    seed: int = 0,
    deterministic: bool = False,
    repeats: int = 1,
    on_decision: Callable[[Decision, list[dict[str, Any]]], None] | None = None,
    with_saliency: bool = False,
) -> Iterator[Episode]:
    """
    Play every level ``repeats`` times, and yield the episodes as they end. None is cut short or left out.

    An episode's random numbers depend on ``seed`` and its level alone, so a level plays the same in any range.

    :param on_decision: Called after each step with the policy's decision and the step's infos
    """
    for start in range(0, len(task.levels), task.levels_per_batch):
        batch = task.levels[start : start + task.levels_per_batch]
        generators = [np.random.default_rng([seed, level, repeat]) for repeat in range(repeats) for level in batch]
        agent = Agent(policy, generators, deterministic, with_critic=on_decision is not None)
        with closing(task.on_levels(batch).make_level_envs(repeats)) as env:
            observations = env.reset()
            playing = np.arange(env.num_envs)
            while len(playing) > 0:
                saliency = agent.saliency(np.asarray(observations)[0]) if with_saliency else None
                decision = agent.decide(observations, playing)
                actions = np.zeros((env.num_envs, *decision.actions.shape[1:]), env.action_space.dtype)
                actions[playing] = decision.actions
                observations, _, dones, infos = env.step(actions)
                if on_decision:
                    on_decision(decision._replace(saliency=saliency), infos)
                # A wrapper may report a lost life as done, while the game goes on.
                over = [env_id for env_id in playing[dones[playing]] if "episode_rewards" in infos[env_id]]
                yield from (task.read_episode(infos[env_id]) for env_id in over)
                playing = np.setdiff1d(playing, over) if over else playing
