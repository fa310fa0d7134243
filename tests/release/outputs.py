"""What is recorded of a release, and read again from today's code. Only public names may be used here."""

import numpy as np
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO

import sb3_fruitbot

ALGORITHMS = {"ppo": PPO, "ppo_lstm": RecurrentPPO, "dqn": DQN}


def network_outputs(path, algo):
    """Action probabilities and values, or Q-values, on fixed observations."""
    policy = ALGORITHMS[algo].load(path, device="cpu").policy
    space = policy.observation_space
    if len(space.shape) == 3:
        observations = sb3_fruitbot.make_procgen_vec_env(n_envs=3, seed=0).reset()
    else:
        observations = np.linspace(-1, 1, 3 * space.shape[0], dtype=np.float32).reshape(3, -1)
    inputs = [policy.obs_to_tensor(observations)[0]]
    if algo == "ppo_lstm":
        inputs += [(th.full(policy.lstm_hidden_state_shape, 0.5).repeat(1, 3, 1),) * 2, th.zeros(3)]
    with th.no_grad():
        if algo == "dqn":
            return policy.q_net(*inputs).tolist()
        distribution = policy.get_distribution(*inputs)
        distribution = distribution[0] if algo == "ppo_lstm" else distribution
        return th.cat([distribution.distribution.probs, policy.predict_values(*inputs)], dim=1).tolist()
