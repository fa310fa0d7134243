import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_fruitbot import ImpalaCNN, RobotCenteredCNN, evaluate
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.envs.procgen.vec_env import ProcgenVecEnv
from sb3_fruitbot.settings.choosing import choose_spec
from tests.helpers import TINY_RUN, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
RUN = "logs/ppo/fruitbot_1"


def load(path=f"{RUN}/fruitbot.zip"):
    return saved(path)


def test_the_command_needs_no_other_flag_to_find_the_recipe(python, engine):
    command = Path(sys.executable).with_name("rl_zoo3")
    output = python(command, "train", "--algo", "ppo", *TINY_RUN, "--env-kwargs", f"engine:'{engine}'")
    assert "Budget: 256 steps (decisions), about 1,024 game frames" in output
    assert "Score on training levels 0-3" in output and "Score on unseen levels 200-203" in output
    assert isinstance(PPO.load(f"{RUN}/fruitbot.zip").policy.features_extractor, RobotCenteredCNN)


def test_logs_hold_raw_scores_and_game_frames(tiny_run):
    episodes, last = load_results(str(tiny_run)), pd.read_csv(tiny_run / "progress.csv").iloc[-1]
    assert [last["rollout/ep_rew_mean"], last["eprewmean"]] == pytest.approx([episodes["r"].mean()] * 2)
    assert episodes["r"].max() > -2 and episodes["level_seed"].between(0, 199).all()
    # A step is four frames, but for the last of an episode.
    assert last["time/game_frames"] == 4 * 256 - (4 * episodes["l"] - episodes["episode_frames"]).sum()


def test_best_model_has_the_best_score_on_validation_levels(tiny_run):
    with np.load(tiny_run / "evaluations.npz") as validations:
        assert validations["timesteps"].tolist() == [128, 256]
        best = validations["results"][validations["results"].mean(axis=1).argmax()]
    replayed = evaluate(tiny_run / "best_model.zip", start_level=10**9, num_levels=4)
    assert [episode.score for episode in replayed.episodes] == best.tolist()


def test_same_seed_gives_the_same_run_however_often_it_validates(tiny_run):
    run_zoo("train", *TINY_RUN, "--eval-freq", -1)
    run_zoo("train", *TINY_RUN, "--seed", 3_000_000_000)
    expected = weights(load(tiny_run / "fruitbot.zip").policy)
    assert th.equal(weights(load().policy), expected)
    assert not th.equal(weights(load("logs/ppo/fruitbot_2/fruitbot.zip").policy), expected)


def test_flags_reach_one_batched_env_and_the_evaluation(monkeypatch, in_tmp_path):
    made, init = [], ProcgenVecEnv.__init__
    monkeypatch.setattr(ProcgenVecEnv, "__init__", lambda env, *args: init(env, *args) or made.append(env))
    flags = ("--env-kwargs", "distribution_mode:'hard'", "num_levels:500", "--vec-env", "subproc", "-P", "-tb", "tb")
    run_zoo("train", *TINY_RUN, *flags, "--save-freq", 100)
    assert {env.game_config.distribution_mode for env in made} == {"hard"}
    assert [env.num_envs for env in made if env.frames_played and env.game_config.levels.numbers == range(500)] == [4]
    assert json.loads((in_tmp_path / RUN / "scores.json").read_text())["start_level"] == 500
    assert [load(f"{RUN}/rl_model_{steps}_steps.zip").steps for steps in (100, 200)] == [100, 200]
    assert EventAccumulator("tb/fruitbot/PPO_1").Reload().Scalars("time/game_frames")[-1].step == 256


@pytest.mark.parametrize("name", ["impala_cnn", "sb3_fruitbot.ImpalaCNN"])
def test_users_yaml_with_a_stock_policy_and_gymnasium_wrappers(in_tmp_path, name):
    (in_tmp_path / "mine.yml").write_text(f"""
fruitbot:
  policy: CnnPolicy
  n_timesteps: 1e3
  frame_stack: 2
  env_wrapper:
    - gymnasium.wrappers.GrayscaleObservation: {{keep_dim: true}}
    - gymnasium.wrappers.TimeLimit: {{max_episode_steps: 5}}
  vec_env_wrapper: sb3_fruitbot.VecTimedActions
  callback: sb3_fruitbot.LinearEntropyCallback
  ent_coef: 1e-2
  policy_kwargs:
    features_extractor_class: {name}
    features_extractor_kwargs: {{depths: [2]}}
""")
    run_zoo("train", *TINY_RUN, "n_epochs:1", "-conf", "mine.yml")
    policy = load().policy
    assert isinstance(policy.features_extractor, ImpalaCNN) and policy.observation_space.shape == (2, 64, 64)
    assert pd.read_csv(f"{RUN}/progress.csv")["train/ent_coef"].tolist() == pytest.approx([0.0075, 0.005, 0.0025, 0])
    assert [episode.frames for episode in evaluate(RUN, num_levels=2).episodes] == [20, 20]


@pytest.mark.parametrize(
    ("algo", "game", "preset"),
    [("ppo_lstm", "fruitbot", None), ("ppo", "fruitbot", "cs182"), ("ppo", "starpilot", None), ("ppo_lstm", "bigfish", None)],
)
@pytest.mark.slow
def test_presets_train_and_play(algo, game, preset, capsys):
    flags = ("-n", 8, "--eval-episodes", 1, "--eval-freq", -1, "--seed", 0, "-params", "n_envs:2", "n_steps:4", "batch_size:8")
    run_zoo("train", "--algo", algo, "--env", game, *(("-conf", preset) if preset else ()), *flags)
    assert "Mlp" not in type(load(f"logs/{algo}/{game}_1/{game}.zip").policy).__name__
    run_zoo("enjoy", "--algo", algo, "--env", game, "--no-render", "-n", 3)
    assert "Playing levels 200-1199 (unseen)" in capsys.readouterr().out


def test_every_game_has_valid_entries():
    for game in GAMES:
        for preset, algo in ((None, "ppo"), (None, "ppo_lstm"), ("paper", "ppo"), ("impala_lstm", "ppo_lstm")):
            assert choose_spec(game, preset, algo).entry.policy.startswith(("Procgen", "Mirror"))


@pytest.mark.slow
def test_optimize_keeps_the_network_and_its_trials_can_be_trained():
    import optuna

    study = ("--storage", "sqlite:///study.db", "--study-name", "s")
    run_zoo(
        "train",
        *TINY_RUN,
        *study,
        "-optimize",
        "--n-trials",
        2,
        "--n-evaluations",
        2,
        "--no-optim-plots",
        "--optimization-log-path",
        "o",
    )
    trials = optuna.load_study(study_name="s", storage=study[1]).trials
    assert [(trial.state.name, len(trial.intermediate_values)) for trial in trials] == [("COMPLETE", 1)] * 2
    assert isinstance(load("o/trial_1/best_model.zip").policy.features_extractor, RobotCenteredCNN)
    run_zoo("train", *TINY_RUN, *study, "--trial-id", 0)
    assert load().run.hyperparams["learning_rate"] == f"lin_{trials[0].params['learning_rate']}"


def test_plot_scripts_read_our_runs(tiny_run, monkeypatch):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: None)
    # plot_from_file needs two runs.
    logs = "logs"
    for name in (RUN, "logs/ppo/fruitbot_2"):
        shutil.copytree(tiny_run, name)
    run_zoo("plot_train", "-a", "ppo", "-e", "fruitbot", "-f", logs, "-w", 2)
    assert len(pyplot.gca().lines[0].get_ydata()) == len(load_results(str(tiny_run))) - 1
    run_zoo("all_plots", "-a", "ppo", "-e", "fruitbot", "-f", logs, "-o", "results", "-l", "ours", "--no-display")
    with np.load(tiny_run / "evaluations.npz") as validations:
        last_validation = validations["results"][-1].mean()
        assert pd.read_pickle("results.pkl")["fruitbot"]["PPO-ours"]["mean"] == pytest.approx(
            validations["results"].mean(axis=1)
        )
    pyplot.close("all")
    run_zoo("plot_from_file", "-i", "results.pkl", "--skip-timesteps")
    bars = [
        bar.get_height()
        for number in pyplot.get_fignums()
        for axes in pyplot.figure(number).axes
        for bar in axes.containers[:1]
        for bar in bar
    ]
    assert bars == pytest.approx([last_validation])


def test_two_processes_share_a_search_through_its_storage(python):
    import optuna

    study = ("--storage", "sqlite:///study.db", "--study-name", "s", "-optimize", "--no-optim-plots", "--max-total-trials")
    Path("dqn.yml").write_text("snake: {policy: MlpPolicy, n_timesteps: 64, buffer_size: 64, env_kwargs: {size: 4}}")
    command = ("train", "--algo", "dqn", "--env", "snake", "-conf", "dqn.yml", "--eval-episodes", 2, *study)
    run_zoo(*command, 1)
    python("-m", "rl_zoo3.train", *command[1:], 2)
    trials = optuna.load_study(study_name="s", storage=study[1]).trials
    assert [(trial.state.name, set(trial.params)) for trial in trials] == [("COMPLETE", {"learning_rate", "gamma"})] * 2


@pytest.mark.slow
def test_a_search_of_the_planner_tries_only_what_has_an_effect():
    import optuna

    study = ("--storage", "sqlite:///study.db", "--study-name", "s", "-optimize", "--no-optim-plots", "--n-trials", 1)
    run_zoo("train", *TINY_RUN, "-n", 64, "-conf", "best", *study)
    assert list(optuna.load_study(study_name="s", storage=study[1]).best_params) == ["learning_rate"]


def test_the_console_gets_lines_of_progress_and_the_tables_are_one_flag_away(capsys):
    run_zoo("train", *TINY_RUN)
    lines = [line for line in capsys.readouterr().out.splitlines() if " | " in line]
    assert len(lines) == 2 and re.fullmatch(
        r"100% \| [\d,]+ frames \| .*/s \| 0:00:00 left \| training .* validation .*", lines[1]
    )
    run_zoo("train", *TINY_RUN, "--verbose", 2)
    assert capsys.readouterr().out.count("policy_gradient_loss") == 4
