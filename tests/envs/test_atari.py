"""The general recipe on Atari."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sb3_fruitbot import evaluate, train
from sb3_fruitbot.envs.atari import handling, vec_env
from sb3_fruitbot.envs.atari.vec_env import AtariVecEnv
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.settings.choosing import choose_spec
from tests.helpers import TINY_SIZES, need, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SHORT_GAMES = {"env_kwargs.max_num_frames_per_episode": 200}


@pytest.mark.parametrize(
    ("name", "game", "stickiness"),
    [
        ("mspacman", "MsPacman", 0),
        ("MsPacmanNoFrameskip-v4", "MsPacmanNoFrameskip-v4", 0),
        ("ALE/MsPacman-v5", "ALE/MsPacman-v5", 0.25),
    ],
)
def test_a_game_goes_by_its_name_and_by_the_usual_ids(name, game, stickiness):
    task = choose_spec(name).task
    assert (task.game, task.rom, task.options["repeat_action_probability"]) == (game, "ms_pacman", stickiness)
    assert task.interface.frames_per_step == 4 and task.interface.observation_space.shape == (64, 64, 6)
    assert task.normalize(6951.6) == 1 and (task.reference_curve() is None) == bool(stickiness)


@pytest.mark.parametrize("game", ["Breakout", "MsPacman"])
def test_the_batched_env_plays_as_the_separate_ones_do(game, monkeypatch):
    need("envpool")
    for module in (handling, vec_env):
        monkeypatch.setattr(module, "MAX_NOOPS", 1)
    task = choose_spec(game).task
    batched, separate = task.make_env(2, 0, training=True), task.make_env(1, 0, training=True)
    assert isinstance(batched.unwrapped, AtariVecEnv) and not isinstance(separate.unwrapped, AtariVecEnv)
    assert np.array_equal(batched.reset()[0], separate.reset()[0])
    generator = np.random.default_rng(0)
    n_lives = 0
    while True:
        action = generator.integers(4)
        ours, theirs = ([part[0] for part in env.step(np.full(env.num_envs, action))] for env in (batched, separate))
        assert ours[1:3] == theirs[1:3]
        n_lives += ours[2]
        if "episode" in theirs[3]:
            break
        assert np.array_equal(ours[0], theirs[0]) and "episode" not in ours[3]
    assert n_lives == {"Breakout": 5, "MsPacman": 3}[game]
    assert all(ours[3]["episode"][key] == theirs[3]["episode"][key] for key in ("r", "l"))
    # The last action of a game may be held for fewer frames than it is counted for.
    assert 0 <= ours[3]["episode"]["episode_frames"] - count_frames(separate) < 4


@pytest.mark.parametrize("has_envpool", [True, False])
def test_a_run_is_scored_on_whole_games_with_or_without_envpool(has_envpool, monkeypatch):
    find_spec = importlib.util.find_spec
    if has_envpool:
        need("envpool")
    else:
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda name, *args: None if name == "envpool" else find_spec(name, *args)
        )
    run = train("Breakout", frames=256, overrides=TINY_SIZES, verbose=0)
    assert isinstance(run.model.env.unwrapped, AtariVecEnv) == has_envpool and run.folder == Path("logs/ppo/Breakout_1")
    scores = run.scores.to_dict()
    assert scores["normalized_score"] == pytest.approx((scores["mean_return"] - 1.7) / (30.5 - 1.7))
    assert min(episode.frames for episode in run.scores.episodes) > 5 * 90


def test_a_strangers_model_needs_no_trust(monkeypatch):
    run = train("Pong", frames=256, overrides=TINY_SIZES | SHORT_GAMES, verbose=0)
    monkeypatch.setenv("SB3_FRUITBOT_HOME", "elsewhere")
    assert evaluate(run.folder).episodes == run.scores.episodes


@pytest.mark.slow
def test_the_report_aggregates_the_games_beside_the_zoos_runs():
    runs = [train(game, frames=256, overrides=TINY_SIZES | SHORT_GAMES, verbose=0) for game in ("Pong", "Qbert")]
    run_cli("report", "logs", "--published", "--clips", 0)
    means = pd.read_csv("report/report_aggregates.csv").set_index("method")["mean"]
    assert means["general"] == pytest.approx(np.mean([run.scores.to_dict()["normalized_score"] for run in runs]), abs=1e-3)
    assert means["Zoo's PPO at its end, published"] == pytest.approx((41.7 / 35.3 + 15064.4 / 13291.1) / 2, abs=1e-3)
    assert "2 Atari games (Pong, Qbert)" in Path("report/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_zoo_takes_the_general_recipe_for_an_atari_game(python):
    sizes = [f"{key}:{value}" for key, value in TINY_SIZES.items()]
    command = ("--env", "BreakoutNoFrameskip-v4", "-conf", "general", "-n", 64, "-params", *sizes)
    assert "about 256 game frames" in python("-m", "rl_zoo3.train", *command)
