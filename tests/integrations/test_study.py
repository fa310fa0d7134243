import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import torch as th
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_fruitbot import NatureCNN
from sb3_fruitbot.envs.procgen import task
from sb3_fruitbot.integrations import study
from sb3_fruitbot.storage.finding import newest_model
from tests.helpers import changed_preset, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
CHECKOUT = Path(__file__).parents[2]
TINY = ("--num_envs", "1", "--imp_h1", "1", "--imp_h2", "2", "--imp_h3", "3", "--num_levels", "200")


@pytest.fixture(autouse=True)
def short_evaluations(monkeypatch):
    monkeypatch.setattr(task, "MIN_TEST_LEVELS", 2)


def train(*flags, folder="run", algorithm=PPO):
    run_cli("study", *TINY, "--num_timesteps", 256, "--results_loc", folder, *flags)
    return algorithm.load(next(Path(folder).glob("[!b]*.zip")))


@pytest.mark.slow
def test_the_studys_pair_of_commands_survives_a_kill(in_tmp_path):
    folder = in_tmp_path / "exp/best_model"
    flags = [*TINY, "--num_timesteps", "1536", "--results_loc", str(folder), "--save_frequency", "2"]
    with subprocess.Popen([sys.executable, "-m", "train", *flags], cwd=CHECKOUT, stdout=subprocess.DEVNULL) as process:
        # Wait for a log row later than the first checkpoint, which resuming must not repeat.
        while not (folder / "progress.csv").exists() or (folder / "progress.csv").read_text().count("\n") < 4:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert saved(newest_model(folder)).steps_left > 0
    run_cli("study", *flags)

    progress = pd.read_csv(folder / "progress.csv")
    assert progress["misc/total_timesteps"].tolist() == list(range(256, 1537, 256))
    assert (progress[["eplenmean", "fps"]] > 0).all(axis=None) and progress["eprewmean"].notna().all()
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("time/game_frames")
    assert [event.step for event in logged] == progress["misc/total_timesteps"].tolist()
    assert sorted(path.name for path in folder.glob("checkpoints/0*")) == ["00002", "00004", "00006"]

    checkpoint = folder / "checkpoints/00004"
    before = checkpoint.read_bytes()
    evaluation = ("--num_levels", 5, "--start_level", 200, "--num_timesteps", 700, "--save_frequency", 60, "--eval", "True")
    run_cli("study", "--results_loc", checkpoint, *evaluation)
    (results,) = (json.loads(path.read_text()) for path in checkpoint.parent.glob("00004_eval_*.json"))
    levels = pd.Series([episode["level"] for episode in results["episodes"]]).value_counts()
    assert sorted(levels.index) == [200, 201, 202, 203, 204] and levels.nunique() == 1
    assert sum(episode["frames"] for episode in results["episodes"]) >= 700
    assert results["train_frames"] == 1024 and checkpoint.read_bytes() == before
    assert newest_model(folder).name == "fruitbot.zip"


@pytest.mark.slow
def test_a_run_killed_after_its_last_update_is_only_completed():
    expected = weights(train().policy)
    for name in ("fruitbot.zip", "scores.json"):
        Path("run", name).unlink()
    assert th.equal(weights(train().policy), expected) and Path("run/scores.json").exists()


@pytest.mark.slow
def test_each_setting_reaches_the_model():
    model = train(
        *("--env_name", "starpilot", "--distribution_mode", "Extreme", "--start_level", 7, "--num_levels", 3, "--num_envs", 2),
        *("--gamma", 0.9, "--lam", 0.8, "--lr", "1e-3", "--ent_coef", 0.5, "--seed", 4, "--eval", "False"),
        *("--data_aug", "gray", "crop", "--gray_p", 0.25, "--drac_coef", 0.1, "--value_fn", "lbmdp"),
    )
    assert (model.gamma, model.gae_lambda, model.lr_schedule(1), model.ent_coef, model.seed) == (0.9, 0.8, 0.001, 0.5, 4)
    assert (model.n_envs, model.n_steps, model.batch_size, model.num_timesteps) == (2, 256, 128, 512)
    policy = model.policy
    assert [policy.features_extractor.cnn[index].out_channels for index in (0, 4, 8)] == [1, 2, 3]
    assert (policy.augmentation.names, policy.augmentation.gray_p, policy.value_head) == (["gray", "crop"], 0.25, "lbmdp")
    assert pd.read_csv("run/progress.csv")["train/drac_loss"][0] > 0
    assert set(pd.read_csv("run/0.monitor.csv", skiprows=1)["level_seed"]) <= {7, 8, 9}
    scores = json.loads(Path("run/scores.json").read_text())
    assert (scores["game"], scores["distribution_mode"]) == ("starpilot", "extreme")


@pytest.mark.slow
def test_scaled_entropy_follows_its_scalar():
    for scalar in (1, -1):
        train("--entropy_fn", "scaled", "--ent_scalar", scalar, folder=f"run{scalar}")
    positive, negative = (pd.read_csv(f"run{scalar}/progress.csv")["train/ent_coef"][0] for scalar in (1, -1))
    assert positive == pytest.approx(-negative, rel=1e-2) and 0 < abs(positive) < 0.005


@pytest.mark.parametrize(
    ("cnn_fn", "value_fn", "extractor"),
    [("nature_cnn", "fc", NatureCNN.__name__), ("impala_cnn_lstm", "gmm", "ImpalaCNN"), ("lstm", "lbmdp", "FlattenExtractor")],
)
@pytest.mark.slow
def test_networks(cnn_fn, value_fn, extractor, monkeypatch):
    # An LSTM on a whole frame has 25M weights, which oneDNN would repack on every step.
    monkeypatch.setattr(th.backends.mkldnn, "enabled", False)
    monkeypatch.setattr(study, "_STEPS_PER_UPDATE", 8)
    policy = train(
        "--num_timesteps", 8, "--cnn_fn", cnn_fn, "--value_fn", value_fn, algorithm=RecurrentPPO if "lstm" in cnn_fn else PPO
    ).policy
    assert (type(policy.features_extractor).__name__, policy.value_head) == (extractor, value_fn)


@pytest.mark.slow
def test_the_written_yaml_reproduces_the_run():
    model = train("--seed", 3, "--data_aug", "flip", "--entropy_fn", "scaled", folder=".")
    run_zoo(*shlex.split(Path("hyperparams.yml").read_text().splitlines()[0])[2:])
    assert th.equal(weights(PPO.load("logs/ppo/fruitbot_1/fruitbot.zip").policy), weights(model.policy))


@pytest.mark.slow
def test_model_loc_is_trained_on_or_evaluated():
    first = train()
    second = train("--model_loc", "run", "--lr", 0, "--cnn_fn", "lstm", folder="more")
    assert second.fruitbot_run["hyperparams"]["policy_kwargs"] == first.policy_kwargs
    assert second.num_timesteps == 512 and th.equal(weights(second.policy), weights(first.policy))
    run_cli("study", "--eval", "true", "--model_loc", "run", "--results_loc", "more", "--num_timesteps", 1, "--num_envs", 1)
    assert [path.parent.name for path in Path().glob("*/*_eval_*.csv")] == ["run"]


@pytest.mark.slow
def test_another_run_is_never_overwritten():
    train()
    before = {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}
    for flags, message in ((("--lr", 0.1), "another run, which differs in learning_rate"), ((), "already holds this run")):
        with pytest.raises(SystemExit, match=message):
            train(*flags)
    assert before == {path: path.read_bytes() for path in Path("run").rglob("[!.]*.*")}


@pytest.mark.slow
def test_a_run_that_began_with_the_earlier_preset_is_resumed_with_it(monkeypatch):
    with changed_preset(
        monkeypatch,
        "cs182",
        dict.fromkeys(["policy_kwargs.features_extractor_kwargs.like_tensorflow", "clip_range_vf", "bootstrap_timeouts"]),
    ):
        train("--value_fn", "gmm")
    Path("run/scores.json").unlink()
    with pytest.warns(UserWarning, match="began with other settings than the preset cs182"):
        earlier, today = train("--value_fn", "gmm"), train("--value_fn", "gmm", folder="new")
    assert [model.policy.features_extractor.like_tensorflow for model in (earlier, today)] == [False, True]
    assert earlier.clip_range_vf is None and earlier.bootstrap_timeouts and not today.bootstrap_timeouts


def test_a_long_cpu_run_points_to_the_fast_recipe(monkeypatch, capsys):
    monkeypatch.setattr(PPO, "learn", lambda *_, **__: sys.exit("started"))
    with pytest.raises(SystemExit, match="started"):
        run_cli("study", "--device", "cpu", "--num_envs", 1)
    assert "rl_zoo3 train --algo ppo --env fruitbot` trains" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--data_aug", "grey"), "Did you mean 'gray'"),
        (("--gray_p", 2), "--gray_p must be a number from 0 to 1"),
        (("--lam", "nan"), "--lam"),
        (("--imp_h2", 0), "--imp_h2"),
        (("--env_name", "fruit"), "Did you mean 'fruitbot'"),
        (("--distribution_mode", "memory"), "Valid: easy, hard"),
        (("--model_loc", "nowhere"), "No such file"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(flags, message):
    with pytest.raises(SystemExit, match=message):
        train(*flags)
    assert not Path("run").exists()


def test_presets_are_listed_and_printed(capsys):
    run_cli("presets")
    assert {"cs182", "impala_lstm", "paper", "ppo", "ppo_lstm"} <= {
        line.partition(" ")[0] for line in capsys.readouterr().out.splitlines()
    }
    run_cli("presets", "cs182")
    assert "depths: [16, 64, 64]" in capsys.readouterr().out
