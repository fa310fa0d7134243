"""Changing the advantages of a rollout that SB3 has finished collecting."""

from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.utils import obs_as_tensor


def add_reward_bonus(buffer: RolloutBuffer, bonus: np.ndarray) -> None:
    """
    Leave ``buffer`` as if ``bonus`` had been in its rewards all along. GAE is linear in the rewards, so this needs no critic.

    :param bonus: Shaped ``(n_steps, n_envs)``
    """
    gain = bonus.copy()
    for step in reversed(range(len(gain) - 1)):
        gain[step] += buffer.gamma * buffer.gae_lambda * (1 - buffer.episode_starts[step + 1]) * gain[step + 1]
    buffer.rewards += bonus
    buffer.advantages += gain
    buffer.returns += gain


@th.no_grad()
def recompute_advantages(model: Any) -> None:
    """
    Compute advantages and returns again with the present critic, between two epochs (Andrychowicz et al. 2020,
    https://arxiv.org/abs/2006.05990). The value at a timeout stays the old critic's, since SB3 adds it to the reward.
    """
    buffer, policy = model.rollout_buffer, model.policy
    n_samples, size = buffer.buffer_size * buffer.n_envs, policy.chunk_size or model.batch_size
    chunks = (buffer._get_samples(indices) for indices in np.split(np.arange(n_samples), range(size, n_samples, size)))
    values = th.cat([policy.predict_values(chunk.observations) for chunk in chunks]).cpu().numpy()
    # The first epoch has flattened these arrays, env by env. Value clipping still needs the old values.
    old_values, buffer.values = buffer.values, values.reshape(buffer.n_envs, -1).T
    buffer.advantages = np.zeros_like(buffer.values)
    last_values = policy.predict_values(obs_as_tensor(model._last_obs, model.device))
    buffer.compute_returns_and_advantage(last_values, model._last_episode_starts)
    buffer.advantages, buffer.returns = map(buffer.swap_and_flatten, (buffer.advantages, buffer.returns))
    buffer.values = old_values
