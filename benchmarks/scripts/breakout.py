"""
The general recipe on Breakout, or the zoo's own entry for Atari:

    python benchmarks/scripts/breakout.py METHOD FRAMES SEED
"""

import sys
import time
from pathlib import Path

import rl_zoo3
import torch as th
import yaml

import sb3_fruitbot

method, frames, seed = sys.argv[1:]
th.set_num_threads(1)
zoos_entry = yaml.safe_load((Path(rl_zoo3.__file__).parent / "hyperparams" / "ppo.yml").read_bytes())["atari"]
# Each method's preset, and its changes.
METHODS = {
    "general": ("general", {}),
    "general_held_4": ("general", {"env_wrapper.RepeatAction.num_repeats": 4}),
    "zoo": (zoos_entry, {}),
}
preset, changes = METHODS[method]
started = time.process_time()
run = sb3_fruitbot.train(
    "BreakoutNoFrameskip-v4",
    preset=preset,
    frames=int(frames),
    seed=int(seed),
    overrides={**changes, "evaluation": {"every": 0, "test_episodes": 1}},
    method=method,
    verbose=0,
)
print(f"{method}, seed {seed}: {run.record.frames:,} frames in {time.process_time() - started:.0f} s of CPU time")
print(sb3_fruitbot.evaluate(run, num_levels=30))
