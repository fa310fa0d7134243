"""A penalty for losing, in games whose rewards can be negative."""

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.common.checks import check_number

# SB3 saves a model's attributes and not its callbacks, so the model carries the mean negative reward.
_STATE = "mean_punishment"


class LossPenaltyCallback(BaseCallback):
    """
    Where rewards can be negative, losing an episode is a way out of them, and an agent can settle for it. This punishes
    an episode that ends with no reward and no timeout. It does nothing until a reward is negative, nor to logged scores.

    :param scale: The penalty, as a multiple of the mean negative reward in the last rollout that had one
    """

    def __init__(self, scale: float = 3.0) -> None:
        super().__init__()
        self.scale = check_number("scale", scale, 0)
        self._punishments: list[float] = []

    @property
    def _penalty(self) -> float:
        return self.scale * abs(getattr(self.model, _STATE, 0.0))

    def _on_step(self) -> bool:
        rewards = self.locals["rewards"]
        infos = self.locals["infos"]
        self._punishments.extend(rewards[rewards < 0])
        for index in np.flatnonzero(self.locals["dones"] & (rewards <= 0)):
            if not infos[index].get("TimeLimit.truncated"):
                rewards[index] -= self._penalty
        return True

    def _on_rollout_end(self) -> None:
        if self._punishments:
            setattr(self.model, _STATE, float(np.mean(self._punishments)))
            self._punishments.clear()
        self.logger.record("train/loss_penalty", self._penalty)
