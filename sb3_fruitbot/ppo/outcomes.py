"""
What the steps of a rollout led to.

SB3's buffer cannot tell: at a timeout SB3 adds the critic's value to the reward, and callbacks add bonuses afterwards.
"""

from typing import NamedTuple

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from sb3_fruitbot.ppo.buffers import rollout_dones


class Outcomes(NamedTuple):
    """
    Each array is shaped ``(steps, envs)``.

    :param rewards: The game's own rewards
    :param shaped_rewards: The rewards after wrappers and callbacks have scaled them and added their penalties
    :param dones: Whether the step ended its episode
    :param timeouts: Whether it ended because the time was up
    """

    rewards: np.ndarray
    shaped_rewards: np.ndarray
    dones: np.ndarray
    timeouts: np.ndarray

    @classmethod
    def from_buffer(cls, model: OnPolicyAlgorithm) -> "Outcomes":
        """For a rollout that the user's own code collected, of which only the buffer is known."""
        rewards = model.rollout_buffer.rewards
        dones = rollout_dones(model)
        return cls(rewards, rewards, dones, np.zeros_like(dones))


class OutcomeRecorder(CallbackList):
    """
    Stands between ``collect_rollouts`` and its callback, so it sees each step both before and after that callback.

    :param model: The model that collects
    :param callback: The callback of ``learn()``
    :param returns_so_far: The game's return in each env's current episode. It is kept up to date in place.
    :param bootstrap_timeouts: If false, hide each timeout from SB3, which then ends the return there
    """

    def __init__(
        self, model: OnPolicyAlgorithm, callback: BaseCallback, returns_so_far: np.ndarray, bootstrap_timeouts: bool
    ) -> None:
        super().__init__([callback])
        self.model = model
        self._returns_so_far = returns_so_far
        self._bootstrap_timeouts = bootstrap_timeouts
        self._steps: list[tuple[np.ndarray, ...]] = []

    def outcomes(self) -> Outcomes:
        return Outcomes(*(np.stack(values) for values in zip(*self._steps, strict=True)))

    def _on_step(self) -> bool:
        dones = self.locals["dones"].copy()
        infos = self.locals["infos"]
        rewards = self._game_rewards()
        timeouts = np.zeros_like(dones)
        for index in np.flatnonzero(dones):
            timeouts[index] = infos[index].get("TimeLimit.truncated", False)
        goes_on = super()._on_step()
        self._steps.append((rewards, self.locals["rewards"].astype(np.float32), dones, timeouts))
        if not self._bootstrap_timeouts:
            for index in np.flatnonzero(timeouts):
                infos[index]["TimeLimit.truncated"] = False
        return goes_on

    def _game_rewards(self) -> np.ndarray:
        """The step's raw rewards. In our envs they are the growth of the running return, which no wrapper changes."""
        infos = self.locals["infos"]
        if "game_return" not in infos[0]:
            normalizer = self.model.get_vec_normalize_env()
            if normalizer is not None:
                return normalizer.get_original_reward().astype(np.float32)
            return self.locals["rewards"].astype(np.float32)
        returns = np.array([info["game_return"] for info in infos])
        earlier = np.where(self.model._last_episode_starts, 0, self._returns_so_far)  # type: ignore[arg-type]
        self._returns_so_far[:] = returns
        return (returns - earlier).astype(np.float32)
