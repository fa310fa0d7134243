"""A penalty for losing, in games whose rewards can be negative."""

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from sb3_fruitbot.common.checks import check_number
from sb3_fruitbot.envs.batched import envs_by_game


class LossPenaltyCallback(BaseCallback):
    """
    Where rewards can be negative, losing an episode is a way out of them, and an agent can settle for it. This punishes
    an episode that ends with no reward and no timeout. It does nothing until a reward is negative, nor to logged scores.
    In a batch of several games, each has its own penalty.

    :param scale: The penalty, as a multiple of the mean negative reward in the last rollout that had one
    """

    def __init__(self, scale: float = 3.0) -> None:
        super().__init__()
        self.scale = check_number("scale", scale, 0)
        self._rewards: list[np.ndarray] = []

    def _init_callback(self) -> None:
        self._blocks = envs_by_game(self.training_env)
        self._penalties = np.zeros(self.training_env.num_envs)
        self._set_penalties()

    def _on_step(self) -> bool:
        rewards = self.locals["rewards"]
        infos = self.locals["infos"]
        self._rewards.append(rewards.copy())
        for index in np.flatnonzero(self.locals["dones"] & (rewards <= 0)):
            if not infos[index].get("TimeLimit.truncated"):
                rewards[index] -= float(self._penalties[index])
        return True

    def _on_rollout_end(self) -> None:
        all_rewards = np.stack(self._rewards)
        self._rewards.clear()
        for game, block in self._blocks.items():
            rewards = all_rewards[:, block]
            if (rewards < 0).any():
                setattr(self.model, _state_name(game), float(rewards[rewards < 0].mean()))
        self._set_penalties()
        self.logger.record("train/loss_penalty", float(self._penalties.max()))

    def _set_penalties(self) -> None:
        for game, block in self._blocks.items():
            self._penalties[block] = self.scale * abs(getattr(self.model, _state_name(game), 0.0))


def _state_name(game: str) -> str:
    """SB3 saves a model's attributes and not its callbacks, so the model carries the mean negative reward."""
    return f"mean_punishment_{game}" if game else "mean_punishment"
