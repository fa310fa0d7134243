"""The games without levels, through the commands."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch as th
import yaml
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

from sb3_fruitbot import evaluate
from sb3_fruitbot.envs.catalog import GYM_GAMES
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.settings.presets import Presets
from tests.helpers import need, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ATARI = "stable_baselines3.common.atari_wrappers"


def train(game, *flags, algo="ppo", time_limit=30, **changes):
    """Train the game's own entry briefly, on short episodes, and return the run's folder."""
    entry = Presets().read_entry(None, algo, game)[1]
    sizes = {"buffer_size": 100, "learning_starts": 16} if algo == "dqn" else {"n_envs": 2, "n_steps": 16}
    entry.update(sizes, n_timesteps=64, **{"batch_size": 16, "n_epochs": 2} if algo == "ppo" else {})
    entry["evaluation"] = {"validation_episodes": 1, "test_episodes": 2}
    entry["env_wrapper"] = [*entry.get("env_wrapper", ()), {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": time_limit}}]
    for callback in entry.get("callback", ())[:1]:
        callback["sb3_fruitbot.CuriosityCallback"].update(n_updates=1, batch_size=8)
    Path("short.yml").write_text(yaml.safe_dump({game: {**entry, **changes}}))
    run_zoo("train", "--algo", algo, "--env", game, "-conf", "short.yml", "--seed", 1, *flags)
    return max(Path("logs", algo).glob(f"{game}_*"))


def read_monitor(folder):
    return pd.read_csv(folder / "0.monitor.csv", skiprows=1)


@pytest.mark.parametrize("game", [game for game in GYM_GAMES if game != "mario"])
@pytest.mark.slow
def test_each_entry_trains_saves_and_evaluates(game):
    if game == "retro":
        need("stable_retro")
    folder = train(game)
    scores = json.loads((folder / "scores.json").read_text())
    assert (scores["label"], scores["n_episodes"], scores["training"]) == ("test", 2, None)
    assert [episode.to_dict() for episode in evaluate(folder).episodes] == scores["episodes"]
    assert ("curiosity/bonus" in pd.read_csv(folder / "progress.csv")) == ("icm" in game)
    assert hasattr(PPO.load(folder / f"{game}.zip"), "curiosity_state") == ("icm" in game)


@pytest.mark.parametrize(("game", "fps"), [("snake", 15), ("minigrid-doorkey-tv-icm", 10), ("breakout-icm", 8), ("retro", 15)])
@pytest.mark.slow
def test_record_report_and_enjoy(game, fps, capsys):
    if game == "retro":
        need("stable_retro")
    folder = train(game)
    episodes = evaluate(folder).episodes
    run_cli("record", folder, "--episodes", 2, "--panel")
    with av.open(f"{game}.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24")[30:, :384] for frame in video.decode(video=0)]
        assert video.streams.video[0].average_rate == fps
    assert len(frames) == sum(len(episode.actions) for episode in episodes) and np.ptp(frames, axis=0).max() > 50

    run_cli("report", "logs", "--clips", 1)
    assert pd.read_csv("report/report_scores.csv")["test return"][0] == pytest.approx(evaluate(folder).mean_return)
    assert "The end of test episode" in Path("report/report.html").read_text()
    run_zoo("enjoy", "--algo", "ppo", "--env", game, "-n", 31, "--no-render")
    assert "Episode Reward" in capsys.readouterr().out


def test_snake_learns_keeps_its_best_model_and_stops_at_a_target(capsys):
    evaluation = "evaluation:dict(every=4096, validation_episodes=10, test_episodes=20, target_return=2)"
    run_zoo("train", "--env", "snake", "--seed", 1, "--env-kwargs", "size:6", "-params", evaluation)
    folder = Path("logs/ppo/snake_1")
    validations = np.load(folder / "evaluations.npz")
    means, final = validations["results"].mean(axis=1), saved(folder / "snake.zip")
    assert means[-1] >= 2 > means[:-1].max()
    assert (final.steps, final.run.frames, final.steps_left) == (validations["timesteps"][-1],) * 2 + (0,)
    assert th.equal(weights(final.policy), weights(saved(folder / "best_model.zip").policy))
    assert "Reached the target" in capsys.readouterr().out and (folder / "rewards.png").stat().st_size > 5000

    run_cli("evaluate", folder, "--random", "--episodes", 20, "--json", "random.json", "--csv", "random.csv")
    random = json.loads(Path("random.json").read_text())
    assert random["train_frames"] == 0 and random["mean_return"] < 1 < evaluate(folder).mean_return
    assert Path("random.csv").read_text().splitlines()[0] == "episode,return,frames"


def test_scores_are_the_games_own_under_any_wrappers():
    wrappers = [{"sb3_fruitbot.ScaleReward": {"scale": -7}}, {"rl_zoo3.wrappers.FrameSkip": {"skip": 2}}]
    folder = train("snake", env_wrapper=wrappers, env_kwargs={"size": 4}, n_timesteps=256)
    logged = read_monitor(folder)
    assert logged["r"].min() == 0 and 1 <= logged["r"].max() < 7
    assert 0 <= saved(folder / "snake.zip").run.frames - logged["episode_frames"].sum() < 40
    for episode in evaluate(folder, num_levels=20).episodes:
        game = gym.make("snake", size=4)
        game.reset(seed=episode.level)
        assert [game.step(action)[1] for action in np.repeat(episode.actions, 2)[: episode.frames]] == episode.rewards


@pytest.mark.slow
def test_a_game_of_several_lives_is_one_episode():
    folder = train("breakout-icm", env_wrapper=[f"{ATARI}.AtariWrapper"], n_timesteps=32, callback=[])
    task = saved(folder / "breakout-icm.zip").run.task
    env, lives_lost = task.make_env(1, 0, training=True), 0
    env.reset()
    while "episode" not in (step := env.step(np.array([0])))[3][0]:
        lives_lost += step[2][0]
    assert lives_lost == 4
    (episode,) = evaluate(folder, num_levels=1, random_actions=True).episodes
    assert len(episode.actions) > 100 and list(task.replay(0, episode.actions))[-1][1] == episode.score


def test_a_time_limit_outside_the_lives_starts_a_new_game():
    wrappers = [f"{ATARI}.EpisodicLifeEnv", {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 5}}]
    env = make_task("breakout-icm", {"env_wrapper": wrappers}).make_env(1, 0, training=True)
    env.reset()
    infos = [env.step(np.array([0]))[3][0] for _ in range(10)]
    assert [info["episode"]["episode_frames"] for info in infos if "episode" in info] == [5, 5]


def test_enjoy_draws_the_game_in_a_window(monkeypatch):
    import pygame

    train("snake")
    shown = []
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(pygame.display, "flip", lambda: shown.append(pygame.surfarray.array3d(pygame.display.get_surface())))
    run_zoo("enjoy", "--env", "snake", "-n", 3)
    assert len(shown) >= 4 and (shown[0] != shown[1]).any()


@pytest.mark.slow
def test_ctrl_c_saves_a_run_whose_envs_are_in_worker_processes():
    flags = ["--env", "snake", "--vec-env", "subproc", "--save-freq", "256", "-params", "n_envs:1", "batch_size:128"]
    process = subprocess.Popen([sys.executable, "-m", "rl_zoo3.train", *flags], start_new_session=True)
    while not Path("logs/ppo/snake_1/rl_model_256_steps.zip").exists():
        assert process.poll() is None
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 130 and saved(Path("logs/ppo/snake_1/snake.zip")).steps >= 256


@pytest.mark.slow
def test_a_seed_gives_one_run_in_one_process_or_several(monkeypatch):
    made, initialize = [], SubprocVecEnv.__init__
    monkeypatch.setattr(SubprocVecEnv, "__init__", lambda self, makers: made.append(len(makers)) or initialize(self, makers))
    runs = [train("snake", *flags) for flags in ((), ("--vec-env", "subproc"), ("--seed", 2))]
    first, in_workers, other = (weights(saved(folder / "snake.zip").policy) for folder in runs)
    assert made == [2] and th.equal(first, in_workers) and not th.equal(first, other)


@pytest.mark.parametrize(("flags", "stored"), [((), 32), (("--save-replay-buffer",), 96)])
def test_dqn_resumes_with_its_replay_buffer_or_warms_up_again(flags, stored):
    entry = {"policy": "DoubleDuelingPolicy", "n_timesteps": 64, "buffer_size": 100, "learning_starts": 40}
    Path("dqn.yml").write_text(yaml.safe_dump({"snake": {**entry, "env_kwargs": {"size": 4}}}))
    command = ("train", "--algo", "dqn", "--env", "snake", "--eval-episodes", 2)
    run_zoo(*command, "-conf", "dqn.yml", *flags)
    run_zoo(*command, "-i", "logs/dqn/snake_1/snake.zip", "-n", 32, "--save-replay-buffer")
    model = DQN.load("logs/dqn/snake_2/snake.zip")
    model.load_replay_buffer("logs/dqn/snake_2/replay_buffer.pkl")
    assert (model.num_timesteps, model.replay_buffer.size(), model._n_updates) == (96, stored, 14 if flags else 6)
    assert evaluate("logs/dqn/snake_2").deterministic


@pytest.mark.mario
@pytest.mark.parametrize(("algo", "flags"), [("ppo", ()), ("a2c", ("--vec-env", "subproc")), ("dqn", ())])
@pytest.mark.slow
def test_mario_trains_on_its_stages_and_is_tested_on_another(algo, flags):
    need("gym_super_mario_bros")
    folder = train("mario", *flags, "--env-kwargs", "stages:['1-1','1-2']", algo=algo, time_limit=15)
    scores = json.loads((folder / "scores.json").read_text())
    assert (scores["label"], scores["stages"], scores["training"]["stages"]) == ("unseen", ["2-1"], ["1-1", "1-2"])
    assert scores["x_pos"] == np.mean([episode["x_pos"] for episode in scores["episodes"]]) >= 40
    assert pd.read_csv(folder / "progress.csv")["rollout/x_pos_mean"].iloc[-1] == read_monitor(folder)["x_pos"].mean()
    if algo == "ppo":
        run_cli("evaluate", folder, "--stages", "1-2", "--episodes", 1, "--json", "one.json", "--csv", "one.csv")
        assert json.loads(Path("one.json").read_text())["notes"] == ["The model was trained on 1-2."]
        assert "x_pos" in next(csv.DictReader(Path("one.csv").read_text().splitlines()))
        run_cli("record", folder, "--panel", "-o", "mario.gif")
        run_cli("report", folder, "--clips", 1)
        assert "of 2-1" in Path("report/report.html").read_text()
        with pytest.raises(SystemExit, match="trained on 1-2, so that is no test stage"):
            train("mario", "-i", folder / "mario.zip", "--env-kwargs", "test_stages:['1-2']")


@pytest.mark.mario
def test_mario_rotates_through_its_stages():
    need("gym_super_mario_bros")
    env = gym.make("mario", stages=["1-1", "3-2"], moves="simple")
    played = [env.reset() and env.step(0)[4] for _ in range(3)]
    assert [(info["world"], info["stage"]) for info in played] == [(1, 1), (3, 2), (1, 1)] and env.action_space.n == 7
    for env_kwargs, message in [
        ({"stages": ["9-1"]}, "from '1-1' to '8-4'"),
        ({"test_stages": "1-1"}, "kept out of training"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_task("mario", {"env_kwargs": env_kwargs})


@pytest.mark.parametrize(
    ("game", "module", "extra"),
    [
        ("minigrid-empty-icm", "minigrid", "minigrid"),
        ("breakout-icm", "cv2", "atari"),
        ("retro", "stable_retro", "retro"),
        ("mario", "gym_super_mario_bros", "mario"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, game, module, extra):
    import rl_zoo3.train  # noqa: F401

    monkeypatch.setitem(sys.modules, module, None)
    for start in (lambda: run_zoo("train", "--env", game), lambda: gym.make(game)):
        with pytest.raises((ImportError, SystemExit), match=rf"pip install '\.\[{extra}\]'"):
            start()
    assert not Path("logs").exists()


def test_importing_the_package_loads_no_game(python):
    modules = python("-c", "import sys, sb3_fruitbot; print(*sys.modules)").split()
    assert "sb3_fruitbot.envs.catalog" in modules and not {"minigrid", "ale_py", "nes_py", "ray"} & set(modules)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--env-kwargs", "sise:5"), "sise"),
        (("--algo", "a2c"), "hyperparameters for ppo"),
        (("-params", "evaluation:dict(target=3)"), "target_return"),
        (("-params", "callback:[{'sb3_fruitbot.CuriosityCallback': {'weight': -1}}]"), "weight must be"),
    ],
)
def test_bad_settings_are_refused_before_any_work(flags, message):
    with pytest.raises(SystemExit, match=message):
        run_zoo("train", "--env", "snake", *flags)
    assert not Path("logs").exists()
