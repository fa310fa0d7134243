"""
Stores what the release d8ab2cf added to format 1: ``python freeze_d8ab2cf.py FOLDER``.

tests/data/d8ab2cf was made by this script with that commit installed.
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
NARROW = {
    "policy_kwargs.features_extractor_kwargs": {"depths": [4, 4], "features_dim": 16},
    "policy_kwargs.mixed_precision": False,
}
IMPALA = {"policy_kwargs.features_extractor_kwargs": {"depths": [2, 2, 2], "features_dim": 8}}
SWEEP = {
    "env": "bigfish",
    "conf": "paper_sb3",
    "frames": 2560,
    "seeds": [1, 2],
    "set": {**{key: value for key, value in SIZES.items() if key != "n_timesteps"}, **IMPALA},
    "variants": {"fast": {"learning_rate": 0.001}, "short": {"gamma": 0.9}},
}
STOPPED = ("replay", "objects", "retired_preset")
PARTS = """
import gymnasium as gym
import numpy as np

from sb3_fruitbot import Objective, ReplayStore


class SelfImitation(Objective):
    training_state = ("store",)

    def setup(self, policy):
        self.store = ReplayStore(capacity=8)

    def train_phase(self, model):
        def loss_terms(batch):
            output = model.evaluate_batch(batch)
            return {"loss": -self.weight * output.log_prob * (batch.returns - output.values.detach()).relu()}

        self.store.add(model.rollout_batch())
        model.optimize([self.store.sample(4)], loss_terms)


class Lamps(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.light_one(), {}

    def step(self, action):
        reward = float(action == self.lit)
        self.steps += 1
        return self.light_one(), reward, self.steps == 12, False, {}

    def light_one(self):
        self.lit = int(self.np_random.integers(2))
        frame = np.zeros((16, 16, 3), np.uint8)
        frame[:, 8 * self.lit : 8 * self.lit + 8] = 255
        return frame
"""


def calls():
    """The arguments of ``train`` for each run, but for a user's own env. The runs of STOPPED end halfway."""
    replay = {"policy_kwargs.objectives+": [{"own_parts.SelfImitation": {"weight": 0.1}}]}
    objects = {
        "policy": sb3_fruitbot.GmmCnnPolicy,
        "policy_kwargs.objectives": [{sb3_fruitbot.PredictLastAction: {"warm_up": 64}}, sb3_fruitbot.PredictEvents(2.0)],
        "player": sb3_fruitbot.AvoidRepeatsPlayer(1.0),
    }
    runs = {
        "general": ("maze", "general", NARROW),
        "replay": ("bigfish", "general", NARROW | replay),
        "objects": ("heist", "general", NARROW | objects),
        "retired_preset": ("bigfish", "paper_sb3", IMPALA),
        "fine_tuned": ("heist", "general", NARROW | {"env_kwargs.start_level": 300, "fine_tune": "runs/general"}),
    }
    return {
        name: {"env": game, "preset": preset, "seed": 1, "overrides": SIZES | changes, "folder": f"runs/{name}"}
        for name, (game, preset, changes) in runs.items()
    }


class StopHalfway(BaseCallback):
    def _on_step(self):
        if self.num_timesteps > SIZES["n_timesteps"] // 2:
            signal.raise_signal(signal.SIGINT)
        return True


def train(name, call):
    try:
        sb3_fruitbot.train(**call, callbacks=[StopHalfway()] if name in STOPPED else [])
    except KeyboardInterrupt:
        assert name in STOPPED
    return sb3_fruitbot.evaluate(call["folder"], start_level=10**9, num_levels=2).to_dict()


def stop_a_sweep_in_its_second_run():
    Path("sweep.yml").write_text(yaml.safe_dump(SWEEP))
    with subprocess.Popen(["python", "-m", "sb3_fruitbot", "sweep", "sweep.yml", "-o", "sweep", "--workers", "1"]) as sweep:
        while not Path("sweep/short/seed1/checkpoint.zip").exists():
            time.sleep(0.01)
        sweep.send_signal(signal.SIGINT)


def freeze():
    Path("own_parts.py").write_text(PARTS)
    sys.path.insert(0, str(Path.cwd()))
    from own_parts import Lamps

    stop_a_sweep_in_its_second_run()
    own_env = {"env": Lamps, "preset": "general", "seed": 1, "overrides": SIZES | NARROW, "folder": "runs/own_env"}
    outputs = {name: train(name, call) for name, call in {**calls(), "own_env": own_env}.items()}
    Path("outputs.json").write_text(json.dumps(outputs))
    # What a pickle of each public name holds.
    modules = {name: getattr(sb3_fruitbot, name).__module__ for name in sb3_fruitbot.__all__}
    Path("modules.json").write_text(json.dumps(modules, indent=2))
    os.environ["MINARI_DATASETS_PATH"] = str(Path("datasets").resolve())
    sb3_fruitbot.collect("pretrained-maze", "procgen/maze-v0", episodes=2)
    # Nothing reads these, and some hold the paths of the machine that made them.
    for name in ("rewards.png", ".lock", ".shared-files.lock", "output.txt", "*.pyc", "events.out.*"):
        for path in Path().rglob(name):
            path.unlink()
    Path("own_parts.py").unlink()


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze()
        shutil.copytree(scratch, target)
