"""Changing the advantages of a rollout that SB3 has finished collecting."""

from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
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
def recompute_advantages(model: OnPolicyAlgorithm, chunk_size: int) -> None:
    """
    Compute advantages and returns again with the present critic, between two epochs (Andrychowicz et al. 2020,
    https://arxiv.org/abs/2006.05990). The value at a timeout stays the old critic's, since SB3 adds it to the reward.
    """
    buffer = model.rollout_buffer
    policy = model.policy
    n_samples = buffer.buffer_size * buffer.n_envs
    assert model._last_obs is not None and model._last_episode_starts is not None

    def by_env(array: Any, start: int) -> Any:
        if isinstance(array, dict):
            return {key: by_env(value, start) for key, value in array.items()}
        # A buffer's own get() flattens its arrays, env by env.
        if buffer.generator_ready:
            return array[start : start + chunk_size]
        envs, steps = np.divmod(np.arange(start, min(start + chunk_size, n_samples)), buffer.buffer_size)
        return array[steps, envs]

    chunks = (obs_as_tensor(by_env(buffer.observations, start), model.device) for start in range(0, n_samples, chunk_size))
    values = th.cat([policy.predict_values(chunk) for chunk in chunks]).cpu().numpy()
    # Value clipping still needs the old values.
    old_values = buffer.values
    buffer.values = values.reshape(buffer.n_envs, -1).T
    buffer.advantages = np.zeros_like(buffer.values)
    last_values = policy.predict_values(obs_as_tensor(model._last_obs, model.device))
    buffer.compute_returns_and_advantage(last_values, model._last_episode_starts)
    if buffer.generator_ready:
        buffer.advantages = buffer.swap_and_flatten(buffer.advantages)
        buffer.returns = buffer.swap_and_flatten(buffer.returns)
    buffer.values = old_values
