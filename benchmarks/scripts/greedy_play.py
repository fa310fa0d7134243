"""
Each shipped agent through ``load`` and SB3's ``evaluate_policy``, which takes the likeliest action by default:

    python benchmarks/scripts/greedy_play.py [AGENT...]
"""

import sys

import numpy as np
from stable_baselines3.common.evaluation import evaluate_policy

import sb3_fruitbot
from sb3_fruitbot.common.intervals import confidence_interval
from sb3_fruitbot.storage.shipped import read_listing

N_EPISODES = 100

listing = read_listing()
print("| Agent | `evaluate`, sampled | `evaluate_policy`, greedy |\n|---|---|---|")
for name in sys.argv[1:] or listing:
    model, env = sb3_fruitbot.load(name, n_envs=25, seed=0, device="cpu")
    returns, _ = evaluate_policy(model, env, N_EPISODES, return_episode_rewards=True)
    env.close()
    low, high = confidence_interval(returns)
    print(f"| `{name}` | {listing[name].mean_return:.1f} | {np.mean(returns):.1f} ({low:.1f} to {high:.1f}) |", flush=True)
