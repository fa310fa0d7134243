"""
Each page's examples, run as they stand, or with flags that shrink their budget. A test unpacks all of its page's examples,
so a new one fails it until it is run too.
"""

import json
import re
import shlex
from pathlib import Path

import gymnasium as gym
import numpy as np
import optuna
import pandas as pd
import pytest
import torch as th
from PIL import Image
from stable_baselines3 import PPO

from sb3_fruitbot import ImpalaCNN, LinearEntropyCallback, ProcgenPPG, evaluate, read_runs, train
from sb3_fruitbot.sweeps.grid import read_jobs
from sb3_fruitbot_cli import make_parser
from tests.helpers import TINY_PARAMS, TINY_SIZES, need, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SMALL_FOR_THE_ZOO = ("-n", 64, "--eval-episodes", 2, "--eval-freq", -1)
SMALL_SETTINGS = ("n_envs=4", "n_steps=16", "batch_size=32", "evaluation={every: 0, test_episodes: 2}")


def examples(page):
    """Each block of Python or YAML, and each line of shell, in order."""
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE):
        assert language in ("python", "yaml", "sh", "text")
        found += {"sh": block.splitlines(), "text": []}.get(language, [block])
    return found


def run(line, *further):
    command = line.rpartition("&& ")[2].replace("python -m train", "sb3-fruitbot study")
    program, *args = shlex.split(command, comments=True)
    {"rl_zoo3": run_zoo, "sb3-fruitbot": run_cli}[program](*args, *further)


def execute(code):
    exec(code, names := {})
    return names


def train_from(text):
    Path("mine.yml").write_text(text)
    return train("fruitbot", preset="mine.yml", frames=128, overrides=TINY_SIZES, verbose=0)


def test_every_page_with_examples_has_a_test():
    # test_extending.py runs those of extending.md, and test_collect.py those of datasets.md.
    tested = {name.removeprefix("test_") for name in globals()} | {"extending", "datasets"}
    assert {page.lower() for page in PAGES if examples(page)} <= tested


def test_readme():
    first, tests, settings, second, report, code, own_model, shipped, site = examples("README")
    assert tests in (ROOT / ".ci/run").read_text() and site in (ROOT / ".ci/run").read_text()
    Path("mine.yml").write_text(settings)
    for line in (first, second):
        run(line, *SMALL_FOR_THE_ZOO, "-params", *TINY_PARAMS)
    starpilot = saved("logs/ppo/starpilot_1/starpilot.zip")
    assert (starpilot.run.hyperparams["gamma"], starpilot.policy.value_head) == (0.99, "gmm")
    run(report, "--clips", 0)
    assert set(pd.read_csv("report/report_runs.csv")["game"]) == {"fruitbot", "starpilot"}

    names = execute(code)
    assert names["mixture"].mean.shape == (4,) and (names["mixture"].stddev > 0).all()
    assert isinstance(PPO.load("agent").policy.features_extractor, ImpalaCNN)
    assert abs(names["model"].logger.name_to_value["train/ent_coef"]) < 0.005

    run(own_model, "--num-levels", 2, "--json", "own.json")
    assert read_json("own.json")["mean_return"] == read_json("logs/ppo/fruitbot_1/scores.json")["mean_return"]
    run(shipped, "--num-levels", 4, "--json", "maze.json")
    assert read_json("maze.json")["mean_return"] >= 5


def read_json(path):
    return json.loads(Path(path).read_text())


def test_training():
    ours, zoos, settings, fine_tune = examples("training")
    run(ours, "--frames", 128, "--set", *SMALL_SETTINGS)
    run(zoos, *TINY_PARAMS, *SMALL_FOR_THE_ZOO)
    first, second = (saved(f"logs/ppo/starpilot_{number}/starpilot.zip").policy for number in (1, 2))
    assert first.value_head == "gmm" and th.equal(weights(first), weights(second))

    extended = train_from(settings)
    assert extended.model.policy.objectives[1].horizon == 20
    assert [type(callback) for callback in extended.spec.make_callbacks()] == [LinearEntropyCallback]

    run(fine_tune, *SMALL_SETTINGS, "--frames", 256, "-o", "tuned")
    assert read_json("tuned/scores.json")["mean_return"] > 0 and saved("tuned/fruitbot.zip").run.frames > 4e6


def test_evaluation(capsys):
    need("onnxruntime")
    score, compare, code, without_players, ensemble, record, export, play = examples("evaluation")
    run(score, "--num-levels", 3)
    assert [episode["level"] for episode in read_json("scores.json")["episodes"]] == [200, 201, 202]
    for line in (compare, without_players):
        run(line, "--num-levels", 2)
        assert "A is ahead on" in capsys.readouterr().out

    assert execute(code)["result"].mean_return == read_json("scores.json")["mean_return"] > 25
    voted = execute(ensemble)["result"]
    assert voted.mean_return > 10 and voted.scores[-1].label == "unseen"
    run(record)
    assert Image.open("one.gif").n_frames > 50
    run(export)
    assert execute(play)["total"] >= 20


def test_python(capsys):
    training, predicting, _ = map(execute, examples("python"))
    assert th.equal(weights(training["run"].model.policy), weights(training["model"].policy))
    assert training["model"].policy.value_head == "gmm" and training["infos"][0]["level_seed"] in range(200, 1200)
    assert predicting["total"] >= 20
    assert float(re.search(r"bonus +\| (\S+)", capsys.readouterr().out)[1]) > 0


def test_methods():
    replay, phasic = (train_from(settings).model for settings in examples("methods"))
    assert replay.level_replay_state
    assert isinstance(phasic, ProcgenPPG) and phasic.n_policy_updates == 32


def test_augmentation():
    (settings,) = examples("augmentation")
    assert pd.read_csv(train_from(settings).folder / "progress.csv").filter(like="drac").gt(0).any(axis=None)


def test_planner():
    command, code = examples("planner")
    run(command, *SMALL_FOR_THE_ZOO, "-params", *TINY_PARAMS)
    assert type(saved("logs/ppo/fruitbot_1/fruitbot.zip").policy).__name__ == "PlannerPolicy"
    names = execute(code)
    assert set(names["actions"]) <= set(range(7)) and names["model"].logger.name_to_value["train/crash_loss"] > 0


def test_generalisation(capsys):
    sweep, looks, own_look, games = examples("generalisation")
    Path("mine.yml").write_text("extends: general\ngamma: 0.99")
    run(sweep, "--dry-run")
    assert len(re.findall(r"\bmine,env=\w+,num_levels=\d+/seed1", capsys.readouterr().out)) == 8
    run(looks, "--num-levels", 1, "--json", "looks.json")
    assert len(read_json("looks.json")["looks"]) == 8

    result = execute(own_look)["result"]
    assert result.looks["upside_down"].mean_return < 5 < result.mean_return
    scores = execute(games)["run"].scores
    assert (list(scores.games), scores.held_out) == (["fruitbot", "starpilot", "bigfish"], ["bigfish"])


def test_games():
    need("ale_py")
    atari, own_env, _ = examples("games")
    run(atari, "--frames", 256, "--set", *SMALL_SETTINGS)
    assert read_json("logs/ppo/Breakout_1/scores.json")["normalized_score"] < 0.5
    names = execute(own_env)
    assert issubclass(names["Corridor"], gym.Env) and names["run"].scores.mean_return > 0.9


@pytest.mark.slow
def test_the_dm_control_example_trains_evaluates_and_reports():
    need("dm_control")
    Path("mine.yml").write_text(examples("games")[-1])
    changes = {"n_envs": 2, "evaluation.test_episodes": 1}
    trained = train("cartpole-balance", preset="mine.yml", frames=256, overrides=changes, verbose=0)
    assert pd.read_csv(trained.folder / "progress.csv")["curiosity/bonus"][0] > 0
    assert read_runs("logs")["return"].tolist() == [evaluate(trained.folder).mean_return]


@pytest.mark.slow
def test_sweeps(capsys):
    settings, dry_run, sweep, slurm = examples("sweeps")
    Path("mine.yml").write_text(settings)
    run(dry_run)
    name = "plain,value_head=gmm,penalty=8/seed1"
    assert len(read_jobs(Path("mine.yml"))) == 24 and name in capsys.readouterr().out

    small = "set: {n_envs: 4, n_steps: 16, batch_size: 32, evaluation: {every: 0, test_episodes: 2}, "
    Path("mine.yml").write_text(settings.replace("1_000_000", "256").replace("set: {", small))
    run(sweep, "--run", list(read_jobs(Path("mine.yml"))).index(name) + 1)
    assert saved(f"logs/mine/{name}/fruitbot.zip").policy.value_head == "gmm" and Path("logs/mine/report.html").is_file()
    # test_slurm.py queues such runs.
    assert len(make_parser().parse_args(shlex.split(slurm)[1:]).slurm) == 4


def test_report():
    command, code = examples("report")
    trained = train("starpilot", frames=128, overrides=TINY_SIZES, verbose=0)
    run(command, "--clips", 0)
    assert all(method in Path("paper/results_games.md").read_text() for method in ("my idea", "general, baseline", "IDAAC"))
    expected = trained.spec.task.normalize(trained.scores.mean_return)
    np.testing.assert_allclose(execute(code)["table"].loc["starpilot", "general"], expected)


def test_search():
    (command,) = examples("search")
    run(command, "-n", 64, "--eval-episodes", 2, "--n-trials", 2, "--n-evaluations", 1, "-params", *TINY_PARAMS)
    first, second = optuna.load_study(study_name="mine", storage="sqlite:///search.db").trials
    assert first.value is not None and first.params != second.params


@pytest.mark.slow
def test_study():
    training, scoring = examples("study")
    tiny = ("--num_envs", 1, "--imp_h1", 2, "--imp_h2", 2, "--imp_h3", 2)
    run(training, *tiny, "--num_timesteps", 256, "--save_frequency", 1)
    run(scoring.replace("00600", "00001"), "--num_envs", 1, "--num_timesteps", 100)
    (scores,) = Path("exp/best_model/checkpoints").glob("*.json")
    assert read_json(scores)["episodes"][0]["level"] == 200
