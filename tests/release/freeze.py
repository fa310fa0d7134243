"""
Stores tiny runs, their outputs and the public surface of the installed release: ``python freeze.py FOLDER``.

tests/data/format1 was made by this script with commit 27c6d80 installed, and under NumPy 1, whose pickles load everywhere.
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
from outputs import PRESET_FOLDER, network_outputs
from stable_baselines3 import PPO

import sb3_fruitbot

SIZES = {"n_timesteps": 128, "n_envs": 4, "n_steps": 16, "batch_size": 32, "evaluation": {"every": 0, "test_episodes": 2}}
NARROW = {"features_extractor_kwargs": {"patch_dims": [16, 4], "column_dim": 4, "features_dim": 16}}
IMPALA = {"features_extractor_kwargs": {"depths": [2, 2, 2], "features_dim": 8}}
COLUMNS = {"features_extractor_kwargs": {"channels": 4, "column_dim": 8, "features_dim": 16}}
CURIOUS = {"callback": [{"sb3_fruitbot.CuriosityCallback": {"n_updates": 2, "batch_size": 16, "layers": [8]}}]}
DQN = {"policy": "DoubleDuelingPolicy", "n_timesteps": 128, "buffer_size": 200, "learning_starts": 32}
VALIDATING = {"n_timesteps": 256, "evaluation": {"every": 128, "test_episodes": 2}}
#: Algorithm, game, preset, changes to its entry, changes to its policy_kwargs, and flags.
RUNS = {
    "default": ("ppo", "fruitbot", "ppo", {}, {}, []),
    "gmm": ("ppo", "fruitbot", "ppo", {}, {**NARROW, "value_head": "gmm"}, []),
    "lbmdp": ("ppo", "fruitbot", "ppo", {}, {**NARROW, "value_head": "lbmdp", "normalize_values": True}, []),
    "lstm": ("ppo_lstm", "fruitbot", "ppo_lstm", {}, {**NARROW, "lstm_hidden_size": 8}, []),
    "planner": ("ppo", "fruitbot", "best", {}, {}, []),
    "general": ("ppo", "bigfish", "general", {}, {**COLUMNS, "augmentation": ["flip", "crop"], "drac_coef": 0.1}, []),
    "dqn": ("dqn", "snake", None, DQN, {}, ["--save-replay-buffer"]),
    "curiosity": ("ppo", "snake", "snake", CURIOUS, {}, []),
    "checkpoint": ("ppo", "fruitbot", "paper", VALIDATING, IMPALA, ["--save-freq", "128"]),
}
SWEEP = {
    "env": "snake",
    "frames": 6400,
    "seeds": [1, 2, 3],
    "set": {"n_envs": 2, "n_steps": 32, "batch_size": 64, "n_epochs": 1, "evaluation": {"every": 0, "test_episodes": 2}},
    "variants": {"small": {"policy_kwargs.net_arch": [8], "env_kwargs.size": 6}},
}


def train(folder, algo, game, preset, changes, policy_changes, flags):
    entry = {**yaml.safe_load((PRESET_FOLDER / f"{preset}.yml").read_bytes())[game], **SIZES} if preset else {}
    entry.update({"evaluation": SIZES["evaluation"], **changes})
    entry["policy_kwargs"] = {**entry.get("policy_kwargs", {}), **policy_changes}
    Path("entry.yml").write_text(yaml.safe_dump({game: entry}))
    command = ["-m", "rl_zoo3.train", "--algo", algo, "--env", game, "-conf", "entry.yml", "--seed", "1", *flags]
    subprocess.run(["python", *command], check=True)
    shutil.move(f"logs/{algo}/{game}_1", folder)


def stop_a_sweep_in_its_second_run(folder):
    (folder / "sweep.yml").write_text(yaml.safe_dump(SWEEP))
    with subprocess.Popen(
        ["python", "-m", "sb3_fruitbot", "sweep", "sweep.yml", "-o", "sweep", "--workers", "1"], cwd=folder
    ) as sweep:
        while not (folder / "sweep/small/seed2/checkpoint.zip").exists():
            time.sleep(0.01)
        sweep.send_signal(signal.SIGINT)


def train_in_own_code(folder):
    """A model like this names our classes in its pickles, and has no record of its run."""
    options = {**IMPALA, "features_extractor_class": sb3_fruitbot.ImpalaCNN, "optimizer_class": sb3_fruitbot.Muon}
    env = sb3_fruitbot.make_procgen_vec_env(n_envs=2, seed=0)
    model = PPO(sb3_fruitbot.GmmCnnPolicy, env, n_steps=16, batch_size=32, policy_kwargs=options, seed=0).learn(32)
    model.save(folder / "own_code.zip")
    model.policy.save(folder / "own_code_policy.pth")


def freeze(folder):
    outputs = {}
    for name, (algo, game, *settings) in RUNS.items():
        train(folder / "runs" / name, algo, game, *settings)
        model = Path("runs", name, "rl_model_128_steps.zip" if name == "checkpoint" else f"{game}.zip")
        outputs[name] = {"model": model.as_posix(), "algo": algo, "game": game}
    # As a kill before the last update leaves it.
    for name in ("fruitbot.zip", "rl_model_256_steps.zip", "scores.json"):
        (folder / "runs/checkpoint" / name).unlink()
    stop_a_sweep_in_its_second_run(folder)
    train_in_own_code(folder)
    outputs["own_code"] = {"model": "own_code.zip", "algo": "ppo", "game": "fruitbot"}
    for output in outputs.values():
        output["network"] = network_outputs(folder / output["model"], output["algo"])
        output["evaluation"] = sb3_fruitbot.evaluate(folder / output["model"], start_level=10**9, num_levels=2).to_dict()
    # Nothing reads these, and some hold the paths of the machine that made them.
    for path in (path for name in ("rewards.png", ".lock", "output.txt", "command.txt") for path in folder.rglob(name)):
        path.unlink()
    (folder / "outputs.json").write_text(json.dumps(outputs))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    (target / "runs").mkdir(parents=True)
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze(target)
