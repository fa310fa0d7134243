import copy
import importlib.util
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces

TINY_PARAMS = ("n_envs:4", "n_steps:16", "batch_size:32")
TINY_RUN = ("--env", "fruitbot", "-n", 256, "--seed", 1, "--eval-episodes", 4, "-params", *TINY_PARAMS)
TINY_SIZES = {"n_envs": 4, "n_steps": 16, "batch_size": 32, "evaluation": {"every": 0, "test_episodes": 2}}
TINY_IMPALA = {"features_extractor_kwargs": {"depths": [2, 2, 2], "features_dim": 8}}
needs_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")


def need(module):
    """Skip without an optional package. CI names those that must be there, so a broken install cannot pass as a skip."""
    if importlib.util.find_spec(module) is None and module not in os.environ.get("REQUIRED_MODULES", "").split():
        pytest.skip(f"{module} is not installed")


def run_zoo(*args):
    """The ``rl_zoo3`` command, in this process."""
    from rl_zoo3.cli import main

    with mock.patch.object(sys, "argv", ["rl_zoo3", *map(str, args)]):
        main()


def run_cli(*args):
    """The ``sb3-fruitbot`` command, in this process."""
    from sb3_fruitbot_cli import main

    with mock.patch.object(sys, "argv", ["sb3-fruitbot", *map(str, args)]):
        main()


def saved(path):
    """A model file's ``policy``, ``run``, ``steps`` and ``steps_left``."""
    from sb3_fruitbot.storage.model_file import ModelFile

    file = ModelFile(Path(path))
    return SimpleNamespace(**vars(file.info), policy=file.load_policy("cpu"))


def weights(policy):
    return th.nn.utils.parameters_to_vector(policy.parameters()).detach().cpu()


class LotteryEnv(gym.Env):
    """Episodes of one step, whose reward is drawn evenly from ``prizes`` whatever the action."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, prizes=(-2.0, 3.0)):
        self.prizes = prizes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(self.np_random.choice(self.prizes)), True, False, {}


def probabilities_of(agent, env):
    """A function from each next batch of ``env``'s observations to the agent's action probabilities."""
    from sb3_fruitbot.evaluation.players import Memory

    player = agent.make_player(env)
    memories = [Memory(np.random.default_rng(index)) for index in range(env.num_envs)]
    return lambda observations: player.checked_act(observations, memories)


@contextmanager
def changed_preset(monkeypatch, name, changes):
    """Within this, each entry of the shipped preset ``name`` has these changes, as it might in an earlier release."""
    from sb3_fruitbot.settings.overrides import override
    from sb3_fruitbot.settings.presets import shipped_preset

    with monkeypatch.context() as patch:
        for key, entry in copy.deepcopy(shipped_preset(name)).items():
            for path, value in changes.items():
                override(entry, path, value)
            patch.setitem(shipped_preset(name), key, entry)
        yield
