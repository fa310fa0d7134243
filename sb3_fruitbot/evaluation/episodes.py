"""Playing each of a range of levels to its end."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from stable_baselines3.common.policies import BasePolicy

from sb3_fruitbot.evaluation.agent import Agent, Opinion
from sb3_fruitbot.games.setup import Setup
from sb3_fruitbot.procgen.wrappers import is_crash

_LEVELS_PER_BATCH = 125


@dataclass
class Episode:
    """
    :param level: In a game without levels, the episode's seed
    :param actions: In Procgen, the game's own action (0-14) on every frame; elsewhere, the agent's on every step
    :param rewards: The game's own reward on every frame
    :param crashed: Whether it ended before the level was completed or the time was up. Only Procgen tells this.
    :param metrics: Other figures of the game, such as Mario's last ``x_pos``
    """

    level: int
    actions: list[int] = field(repr=False)
    rewards: list[float] = field(repr=False)
    completed: bool | None
    crashed: bool | None
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """The raw return."""
        return sum(self.rewards)

    @property
    def frames(self) -> int:
        return len(self.rewards)

    def to_dict(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "return": self.score,
            "frames": self.frames,
            "completed": self.completed,
            "actions": self.actions,
            **self.metrics,
        }


def play_levels(
    policy: BasePolicy,
    setup: Setup,
    levels: range,
    seed: int = 0,
    deterministic: bool = False,
    repeats: int = 1,
    on_decision: Callable[[Opinion, np.ndarray, list[dict[str, Any]]], None] | None = None,
) -> Iterator[Episode]:
    """
    Play every level ``repeats`` times, and yield the episodes as they end. None is cut short or left out.

    An episode's random numbers depend on ``seed`` and its level alone, so a level plays the same in any range.

    :param on_decision: Called after each step with the policy's opinion, its actions and the step's infos
    """
    for start in range(0, len(levels), _LEVELS_PER_BATCH):
        batch = levels[start : start + _LEVELS_PER_BATCH]
        generators = [np.random.default_rng([seed, level, repeat]) for repeat in range(repeats) for level in batch]
        with closing(setup.make_sweep(batch, repeats)) as env:
            agent = Agent(policy, env.num_envs)
            observations = env.reset()
            playing = np.arange(env.num_envs)
            while len(playing) > 0:
                opinion = agent.consider(observations, playing)
                actions = np.zeros(env.num_envs, dtype=np.int64)
                if deterministic:
                    actions[playing] = opinion.probabilities.argmax(axis=1)
                else:
                    actions[playing] = _sample(opinion.probabilities, np.array([generators[i].random() for i in playing]))
                observations, _, dones, infos = env.step(actions)
                if on_decision:
                    on_decision(opinion, actions, infos)
                # A wrapper may report a lost life as done, while the game goes on.
                over = [env_id for env_id in playing[dones[playing]] if "episode_rewards" in infos[env_id]]
                yield from (_episode(infos[env_id]) for env_id in over)
                playing = np.setdiff1d(playing, over) if over else playing


def _sample(probabilities: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    if not np.isfinite(probabilities).all():
        raise ValueError("The policy's action probabilities are not finite")
    return np.asarray((probabilities.cumsum(axis=1)[:, :-1] <= uniforms[:, None]).sum(axis=1))


def _episode(info: dict[str, Any]) -> Episode:
    actions, rewards = (np.asarray(info[key]).tolist() for key in ("episode_actions", "episode_rewards"))
    if "metrics" in info:
        return Episode(info["level_seed"], actions, rewards, None, None, info["metrics"])
    return Episode(info["level_seed"], actions, rewards, info["level_complete"], is_crash(info))
