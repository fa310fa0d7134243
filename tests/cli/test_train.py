import json
from pathlib import Path

import pytest
import torch as th

from sb3_fruitbot import train
from tests.helpers import TINY_SIZES, run_cli, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_command_is_the_function_with_values_read_as_yaml():
    changes = {"n_envs": 4, "n_steps": 16, "batch_size": 32, "evaluation": {"every": 0, "test_episodes": 2}}
    changes |= {"policy_kwargs.value_head": "gmm", "env_kwargs.use_backgrounds": False, "ent_coef": 0.05, "callback": None}
    run = train("starpilot", preset="general", frames=1024, seed=3, overrides=changes, verbose=0)
    run_cli(
        *("train", "starpilot", "--preset", "general", "--frames", "1,024", "--seed", 3, "-o", "my run"),
        *("--set", "n_envs=4", "n_steps=16", "batch_size=32", "evaluation={every: 0, test_episodes: 2}"),
        *("--set", "policy_kwargs.value_head=gmm", 'env_kwargs.use_backgrounds="false"', "ent_coef=5e-2", "callback=null"),
    )
    assert th.equal(weights(saved("my run/starpilot.zip").policy), weights(run.model.policy))
    record = json.loads(Path("my run/run.json").read_text())
    assert record["hyperparams"] == run.record.to_dict()["hyperparams"] and record["command"].startswith("sb3-fruitbot train")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "gamma=0.9", "starpilot"], "--set takes KEY=VALUE, as in gamma=0.99, and not starpilot"),
        (["starpilot", "--set", "gamma:0.9"], "--set takes KEY=VALUE"),
        (["starpilot", "--set", "gamma="], "has no value. To remove it, write null"),
        (["starpilot", "--set", "gamma=[0.9"], "Cannot read --set gamma as YAML"),
        (["starpilot", "--set", "gamma=0.9", "gamma=0.8"], "gives gamma twice"),
        (["starpilot", "--set", "gamma=0,9"], "gamma should be a valid number"),
        (["starpilot", "--frames", "lots"], "frames must be a whole number"),
        (["starpilto"], "Did you mean 'starpilot'"),
        (["CartPole-v1"], "needs grey or RGB images"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(words, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("train", *words)
    assert list(Path().iterdir()) == []


def test_without_a_game_it_trains_the_default_recipe_and_takes_no_flag_of_the_study(capsys):
    run_cli("train", "--frames", 256, "--set", *(f"{key}={value}" for key, value in TINY_SIZES.items()))
    assert saved("logs/ppo/fruitbot_1/fruitbot.zip").run.method == "ppo"
    with pytest.raises(SystemExit):
        run_cli("train", "--num_levels", 200)
    assert "unrecognized arguments: --num_levels" in capsys.readouterr().err
