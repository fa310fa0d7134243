"""
Stores what the release 07b9e37 added to format 1: ``python freeze_07b9e37.py FOLDER``.

tests/data/07b9e37 was made by this script with that commit installed, and under NumPy 1, whose pickles load everywhere.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from stable_baselines3.common.callbacks import BaseCallback

import sb3_fruitbot

SIZES = {"n_timesteps": 256, "n_envs": 4, "n_steps": 16, "batch_size": 32, "evaluation": {"every": 0, "test_episodes": 2}}
IMPALA = {
    "policy_kwargs.features_extractor_kwargs.depths": [2, 2, 2],
    "policy_kwargs.features_extractor_kwargs.features_dim": 8,
}
OWN_PARTS = {
    "algorithm": "released_parts.Unclipped",
    "policy_kwargs.features_extractor_class": "released_parts.Patches",
    "policy_kwargs.value_head": "released_parts.HuberHead",
    "policy_kwargs.augmentation": "released_parts.noise",
    "policy_kwargs.objectives": [{"released_parts.PredictReturn": {"weight": 0.1}}],
    "vec_env_wrapper": [{"released_parts.LivingBonus": {"bonus": 0.01}}],
}
#: Game, preset, and changes to it. The runs of STOPPED end halfway.
RUNS = {
    "general": ("fruitbot", "general", {"policy_kwargs.mixed_precision": False}),
    "ppg": ("bigfish", "ppg", {**IMPALA, "n_policy_updates": 2, "n_aux_epochs": 1, "aux_batch_size": 64}),
    "level_replay": ("bigfish", "plr", {**IMPALA, "env_kwargs.num_levels": 5}),
    "own_parts": ("bigfish", "general", OWN_PARTS),
    "fine_tuned": ("maze", "plr", {**IMPALA, "env_kwargs.start_level": 200, "fine_tune": "runs/level_replay"}),
}
STOPPED = ("ppg", "level_replay")
SWEEP = {
    "env": "bigfish",
    "conf": "paper",
    "frames": 2560,
    "seeds": [1, 2],
    "set": {**{key: value for key, value in SIZES.items() if key != "n_timesteps"}, **IMPALA},
    "variants": {"fast": {"learning_rate": 0.001}, "short": {"gamma": 0.9}},
}


class StopHalfway(BaseCallback):
    def _on_step(self):
        if self.num_timesteps > SIZES["n_timesteps"] // 2:
            signal.raise_signal(signal.SIGINT)
        return True


def train(name, game, preset, changes):
    call = {"env": game, "preset": preset, "seed": 1, "overrides": SIZES | changes, "folder": f"runs/{name}"}
    try:
        sb3_fruitbot.train(**call, callbacks=[StopHalfway()] if name in STOPPED else [])
    except KeyboardInterrupt:
        assert name in STOPPED
    evaluation = sb3_fruitbot.evaluate(call["folder"], start_level=10**9, num_levels=2)
    return {"call": call, "evaluation": evaluation.to_dict()}


def stop_a_sweep_in_its_second_run():
    Path("sweep.yml").write_text(yaml.safe_dump(SWEEP))
    with subprocess.Popen(["python", "-m", "sb3_fruitbot", "sweep", "sweep.yml", "-o", "sweep", "--workers", "1"]) as sweep:
        while not Path("sweep/short/seed1/checkpoint.zip").exists():
            time.sleep(0.01)
        sweep.send_signal(signal.SIGINT)


def freeze():
    shutil.copy(Path(__file__).with_name("released_parts.py"), ".")
    stop_a_sweep_in_its_second_run()
    outputs = {name: train(name, *settings) for name, settings in RUNS.items()}
    Path("outputs.json").write_text(json.dumps(outputs))
    # Nothing reads these, and some hold the paths of the machine that made them.
    for name in ("rewards.png", ".lock", "output.txt", "*.pyc"):
        for path in Path().rglob(name):
            path.unlink()
    Path("released_parts.py").unlink()


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    sys.path.remove(str(Path(__file__).parent))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze()
        shutil.copytree(scratch, target)
