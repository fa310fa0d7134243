"""What is recorded of a release, and read again from today's code. Only public names may be used here."""

import contextlib
import inspect
import io
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch as th
import yaml
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO

import sb3_fruitbot
from sb3_fruitbot.cli import main

ALGORITHMS = {"ppo": PPO, "ppo_lstm": RecurrentPPO, "dqn": DQN}
PRESET_FOLDER = Path(sb3_fruitbot.__file__).parents[1] / "zoo_hyperparams"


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


def arguments(function_or_class):
    """``[name, whether it can be given by position, default]`` of each, following ``**kwargs`` through our base classes."""
    is_class = isinstance(function_or_class, type)
    functions = [vars(base)["__init__"] for base in function_or_class.__mro__ if "__init__" in vars(base)] if is_class else []
    found = {}
    for function in functions[:-1] or [function_or_class]:
        parameters = inspect.signature(function).parameters.values()
        for parameter in parameters:
            if parameter.name != "self" and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                default = "required" if parameter.default is parameter.empty else parameter.default
                by_position = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                found.setdefault(parameter.name, [parameter.name, by_position, getattr(default, "__name__", repr(default))])
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            break
    return list(found.values())


def help_text(*command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([*command, "--help"])
    return text.getvalue()


def public_surface():
    commands = re.search(r"\{([a-z,]+)\}", help_text())[1].split(",")
    return {
        "names": {name: arguments(getattr(sb3_fruitbot, name)) for name in sb3_fruitbot.__all__},
        "flags": {
            command: sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", help_text(command).partition("\n\n")[0])))
            for command in commands
        },
        "presets": {path.stem: sorted(yaml.safe_load(path.read_bytes())) for path in sorted(PRESET_FOLDER.glob("*.yml"))},
        "sweeps": sorted(path.stem for path in PRESET_FOLDER.glob("sweeps/*.yml")),
        "env_ids": sorted(name for name, spec in gym.registry.items() if "sb3_fruitbot" in str(spec.entry_point)),
        "policy_names": {name: sorted(algorithm.policy_aliases) for name, algorithm in ALGORITHMS.items()},
    }
