"""A run is scored with the code that trained it."""

import shutil
import sys
from pathlib import Path

import pytest
from stable_baselines3 import PPO

from sb3_fruitbot import compare, evaluate, load, read_runs, train
from tests.helpers import TINY_SIZES, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
TINY = TINY_SIZES | {"n_timesteps": 64}
PLAYER = """
import numpy as np
import sb3_fruitbot

class Steady(sb3_fruitbot.Player):
    def act(self, observations, memories):
        import choice
        return np.full(len(memories), choice.ACTION)
"""


def write_idea(action):
    """The user edits a module, and starts Python again."""
    Path("myidea.py").write_text(PLAYER)
    Path("choice.py").write_text(f"ACTION = {action}" + "\n" * action)
    for name in ("myidea", "choice"):
        sys.modules.pop(name, None)


def train_idea(action, folder):
    write_idea(action)
    return train("snake", seed=action, overrides=TINY | {"player": "myidea.Steady"}, folder=folder, verbose=0)


def actions_in(evaluation):
    return {action for episode in evaluation.episodes for action in episode.actions}


def test_an_edit_does_not_change_a_runs_score():
    scores = train_idea(1, "run").scores
    write_idea(2)
    assert evaluate("run").mean_return == scores.mean_return and actions_in(evaluate("run")) == {1}
    model, env = load("run")
    assert model.predict(env.reset())[0] == 1
    assert PPO.load("run/snake.zip").predict(env.reset())[0] == 1
    # A player that the user names is the one in their folder.
    assert actions_in(evaluate("run", player="myidea.Steady")) == {2}


def test_a_model_that_has_left_its_folder_keeps_its_code():
    train_idea(1, "run")
    shutil.move("run/snake.zip", "alone.zip")
    shutil.rmtree("run")
    write_idea(2)
    assert actions_in(evaluate("alone.zip")) == {1}


def test_no_other_version_stands_in_for_a_lost_one(monkeypatch):
    train_idea(1, "run")
    write_idea(2)
    shutil.copy("choice.py", "run/code")
    monkeypatch.setenv("SB3_FRUITBOT_HOME", "another_machine")
    with pytest.raises((ValueError, ImportError), match=r"version of choice\.py that trained the model"):
        evaluate("run", trust_code=True)


def test_two_versions_are_compared_and_reported_as_two():
    train_idea(1, "runs/first")
    train_idea(2, "runs/second")
    comparison = compare("runs/first", "runs/second")
    assert [actions_in(comparison.first), actions_in(comparison.second)] == [{1}, {2}]
    assert read_runs("runs")["method"].nunique() == 2


def test_worker_processes_find_the_users_modules():
    Path("mywrappers.py").write_text("import gymnasium\nclass Same(gymnasium.Wrapper): pass")
    settings = [f"{key}:{value!r}" for key, value in (TINY | {"n_envs": 2, "env_wrapper": "mywrappers.Same"}).items()]
    run_zoo("train", "--env", "snake", "--vec-env", "subproc", "-params", *settings)
    assert Path("logs/ppo/snake_1/scores.json").is_file()
