"""Prioritised experience replay, the proportional variant of Schaul et al. 2016, https://arxiv.org/abs/1511.05952."""

from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from sb3_fruitbot.common.checks import check_number

#: Lets a transition whose error was zero be drawn again.
_MIN_ERROR = 1e-6


class PrioritizedReplayBuffer(ReplayBuffer):
    """
    A replay buffer that draws each transition in proportion to its priority. It keeps no sum tree: for as many images as
    fit into memory, adding up the priorities costs less than the gradient step does.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.priorities = np.zeros((self.buffer_size, self.n_envs))
        self.max_priority = 1.0

    def add(self, *args: Any, **kwargs: Any) -> None:
        self.priorities[self.pos] = self.max_priority
        super().add(*args, **kwargs)

    def draw(self, batch_size: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """Flat indices, one from each of ``batch_size`` equal shares of the total priority, and their importance weights."""
        priorities = self.priorities[: self.size()].ravel()
        totals = priorities.cumsum()
        points = (np.arange(batch_size) + np.random.random(batch_size)) * (totals[-1] / batch_size)
        indices = totals[:-1].searchsorted(points, side="right")
        return indices, (priorities.min() / priorities[indices]) ** beta

    def gather(self, indices: np.ndarray, env: VecNormalize | None) -> ReplayBufferSamples:
        """The transitions at flat ``indices``. SB3's own method for this chooses each sample's env at random."""
        at = np.unravel_index(indices, self.priorities.shape)
        arrays: tuple[Any, ...] = (
            self._normalize_obs(self.observations[at], env),
            self.actions[at],
            self._normalize_obs(self.next_observations[at], env),
            (self.dones[at] * (1 - self.timeouts[at]))[:, None],
            self._normalize_reward(self.rewards[at][:, None], env),
        )
        return ReplayBufferSamples(*map(self.to_torch, arrays))

    def prioritize(self, indices: np.ndarray, priorities: np.ndarray) -> None:
        self.priorities.flat[indices] = priorities
        self.max_priority = max(self.max_priority, priorities.max())


class PrioritizedDQN(DQN):
    """
    ``DQN`` that replays a transition in proportion to a power of its last error. Other arguments are those of ``DQN``.

    :param alpha: That power; 0 is uniform replay
    :param beta: The importance weights' power at the start. It rises to 1, where they undo the bias in full.
    """

    replay_buffer: PrioritizedReplayBuffer

    def __init__(self, *args: Any, alpha: float = 0.6, beta: float = 0.4, **kwargs: Any) -> None:
        self.alpha = check_number("alpha", alpha, 0, 1)
        self.beta = check_number("beta", beta, 0, 1)
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        unsupported = {
            "a Dict of observations": isinstance(self.observation_space, spaces.Dict),
            "n_steps above 1": self.n_steps > 1,
            "optimize_memory_usage": self.optimize_memory_usage,
            "another replay_buffer_class": self.replay_buffer_class not in (None, PrioritizedReplayBuffer),
        }
        names = [name for name, is_used in unsupported.items() if is_used]
        if names:
            raise ValueError(f"{type(self).__name__} does not take {' or '.join(names)}")
        self.replay_buffer_class = PrioritizedReplayBuffer
        super()._setup_model()

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        beta = 1 - (1 - self.beta) * max(0.0, self._current_progress_remaining)
        losses = [self._gradient_step(batch_size, beta) for _ in range(gradient_steps)]
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))
        self.logger.record("train/beta", beta)

    def _gradient_step(self, batch_size: int, beta: float) -> float:
        indices, weights = self.replay_buffer.draw(batch_size, beta)
        batch = self.replay_buffer.gather(indices, self._vec_normalize_env)
        with th.no_grad():
            next_values = self.q_net_target(batch.next_observations).amax(dim=1, keepdim=True)
            targets = batch.rewards + self.gamma * (1 - batch.dones) * next_values
        values = self.q_net(batch.observations).gather(1, batch.actions.long())
        losses = nn.functional.smooth_l1_loss(values, targets, reduction="none").flatten()
        loss = (losses * th.as_tensor(weights, dtype=losses.dtype, device=self.device)).mean()
        self.policy.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        errors = (values.detach() - targets).abs().flatten().cpu().numpy()
        self.replay_buffer.prioritize(indices, (errors + _MIN_ERROR) ** self.alpha)
        return loss.item()
