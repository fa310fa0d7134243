"""How well a gmm critic's distribution describes unseen levels: `python benchmarks/scripts/calibration.py RUN_FOLDER...`."""

import sys

import numpy as np
import torch as th
from scipy.stats import mannwhitneyu
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from sb3_fruitbot import load, make

N_ENVS, N_STEPS = 32, 1000
#: Steps before an episode's end in which the critic is asked whether it will crash or finish.
LAST_STEPS = 5


def play(folder: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step: the predicted chance of a return below its target, that of one below 0, and how its episode soon ends."""
    model, _ = load(folder, device="cpu")
    run, policy = model.fruitbot_run, model.policy
    unseen = {"n_envs": N_ENVS, "env_kwargs.start_level": 200, "env_kwargs.num_levels": 1000}
    # The critic predicts the returns of training, so this has the training wrappers.
    _, env = make(run["game"], preset=run["hyperparams"], seed=0, overrides=unseen, device="cpu")
    if normalizer := unwrap_vec_normalize(env):
        normalizer.training, normalizer.ret_rms.var = False, run["reward_statistics"][1]
    buffer = RolloutBuffer(N_STEPS, env.action_space, env.action_space, "cpu", model.gae_lambda, model.gamma, N_ENVS)
    observations, dones, mixtures, outcomes = env.reset(), np.ones(N_ENVS), [], np.zeros((N_STEPS, N_ENVS))
    for step in range(N_STEPS):
        mixtures.append(policy.predict_mixture(observations))
        actions, values, log_probs = policy(th.as_tensor(observations))
        starts, (observations, rewards, dones, infos) = dones, env.step(actions.numpy())
        buffer.add(actions.numpy(), actions.numpy(), rewards, starts, values, log_probs)
        for index in np.flatnonzero(dones):
            outcomes[max(0, step + 1 - LAST_STEPS) : step + 1, index] = 1 if infos[index]["level_complete"] else -1
    buffer.compute_returns_and_advantage(policy.predict_values(th.as_tensor(observations)), dones)
    below_target = [mixture.cdf(th.as_tensor(returns)) for mixture, returns in zip(mixtures, buffer.returns, strict=True)]
    below_zero = [mixture.cdf(th.zeros(N_ENVS)) for mixture in mixtures]
    return np.array(below_target), np.array(below_zero), outcomes


for folder in sys.argv[1:]:
    with th.no_grad():
        quantiles, chances, outcomes = play(folder)
    coverage = ", ".join(f"{width:.0%} covers {np.mean(abs(quantiles - 0.5) < width / 2):.1%}" for width in (0.5, 0.9))
    crashing, finishing = chances[outcomes < 0], chances[outcomes > 0]
    area = mannwhitneyu(crashing, finishing).statistic / (len(crashing) * len(finishing))
    counts = f"{len(crashing) // LAST_STEPS} crashes, {len(finishing) // LAST_STEPS} finishes"
    print(f"{folder}: {coverage}. Chance of a return below 0: {crashing.mean():.2f} before a crash, ", end="")
    print(f"{finishing.mean():.2f} before a finish; area under the ROC curve {area:.3f} ({counts})")
