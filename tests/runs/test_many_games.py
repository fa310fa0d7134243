"""One agent on several games."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3.common.logger import Logger

from sb3_fruitbot import ImitateAgents, collect, compare, evaluate, load, make, read_curves, read_runs, record, train
from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.envs.normalization import read_reward_statistics
from sb3_fruitbot.envs.procgen.vec_env import ProcgenVecEnv
from sb3_fruitbot.envs.seeds import spawn_seeds
from sb3_fruitbot.envs.task import count_frames
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS
from tests.helpers import TINY_SIZES, need, run_cli, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
GAMES = ["fruitbot", "bossfight"]
SMALL = TINY_SIZES | {"policy_kwargs.features_extractor_kwargs.depths": [8, 8]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {
        "env_kwargs.test_games": ["dodgeball"],
        "evaluation": {"every": 192, "validation_episodes": 2, "test_episodes": 2},
    }
    return train(GAMES, frames=768, seed=0, overrides=SMALL | changes, folder=tmp_path_factory.mktemp("run"), verbose=0)


def test_each_block_of_envs_plays_as_its_game_does_alone(monkeypatch):
    task = make_task("leaper+bossfight+maze", {})
    joined = task.make_env(5, 0, training=True)
    seeds, alone = spawn_seeds(0, 5), []
    for game, block in {"leaper": slice(0, 2), "bossfight": slice(2, 4), "maze": slice(4, 5)}.items():
        env = ProcgenVecEnv(task.on(game).config, len(seeds[block]))
        monkeypatch.setattr(env, "_engine_seeds", lambda block=block: seeds[block])
        alone.append((env, block))
    assert np.array_equal(joined.reset(), np.concatenate([env.reset() for env, _ in alone]))
    ended = set()
    for actions in np.random.default_rng(0).integers(15, size=(60, 5, 10)):
        frames, rewards, dones, infos = joined.step(actions)
        for env, block in alone:
            expected = env.step(actions[block])
            assert all(map(np.array_equal, (frames[block], rewards[block], dones[block]), expected))
            assert [info.get("TimeLimit.truncated") for info in infos[block]] == [
                info.get("TimeLimit.truncated") for info in expected[3]
            ]
        ended |= {info["episode"]["game"] for info in infos if "episode" in info}
    assert ended == set(task.games) and count_frames(joined) == sum(env.frames_played for env, _ in alone)


def test_logs_validation_and_scores_are_by_game(run):
    assert list(run.scores.games) == [*GAMES, "dodgeball"] and run.scores.held_out == ["dodgeball"]
    assert [score.label for score in run.scores["fruitbot"].scores] == ["training", "unseen"]
    assert [score.label for score in run.scores["dodgeball"].scores] == ["unseen"]
    assert "dodgeball (held out): Score on unseen levels 200-201" in str(run.scores)
    last = pd.read_csv(run.folder / "progress.csv").iloc[-1]
    assert not any("dodgeball" in key for key in last.index)
    for prefix, key in (("eval", "mean_reward"), ("rollout", "ep_rew_mean")):
        normalized = [run.spec.task.on(game).normalize(last[f"{prefix}/{game}/{key}"]) for game in GAMES]
        assert last[f"{prefix}/{key}"] == pytest.approx(np.mean(normalized))
    again = evaluate(run, num_levels=2)
    assert (again.normalized_score, again.held_out_score) == (run.scores.normalized_score, run.scores.held_out_score)


def test_each_game_has_its_own_scale_and_penalty_and_a_resumed_run_keeps_them(run):
    _, fruitbot_variance, _, _, bossfight_variance, _ = run.record.reward_statistics
    assert fruitbot_variance > 10 * bossfight_variance
    normalizer = run.model.get_vec_normalize_env()
    scaled = normalizer.normalize_reward(np.full(4, 1e-4))
    assert scaled[0] == scaled[1] < scaled[2] == scaled[3]
    assert run.model.mean_punishment_fruitbot < 0 and not hasattr(run.model, "mean_punishment_bossfight")
    resumed = train(resume=run, frames=128, verbose=0)
    counts = read_reward_statistics(resumed.model.get_vec_normalize_env())[2::3]
    assert counts == pytest.approx([(384 + 64) / 2] * 2, abs=0.01) and resumed.scores.held_out == ["dodgeball"]


def test_the_model_knows_its_levels_in_each_game_and_plays_any(run, monkeypatch):
    labels = {game: evaluate(run, on_game=game, levels=[3]).scores[-1].label for game in (*GAMES, "dodgeball", "starpilot")}
    assert list(labels.values()) == ["requested", "requested", "unseen", "unseen"]
    with pytest.raises(ValueError, match="Choose one with --on-game"):
        record(run)
    assert record(run, on_game="bossfight").episodes == run.scores["bossfight"].episodes[:1]
    assert compare(run, "pretrained-fruitbot", num_levels=2).first.episodes == run.scores["fruitbot"].episodes
    assert load(run, on_game="dodgeball")[1].get_attr("game_config")[0].game == "dodgeball"
    run_cli("evaluate", run.folder, "--num-levels", 1, "--csv", "all.csv", "--json", "all.json")
    assert pd.read_csv("all.csv")["held_out"].tolist() == [False, False, True]
    assert json.loads(Path("all.json").read_text())["games"]["dodgeball"]["held_out"]
    need("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    assert collect(run, on_game="bossfight", episodes=1, num_levels=1, verbose=False).id == "procgen/bossfight-v0"


def test_the_report_is_by_game_and_keeps_held_out_games_apart(run):
    rows = read_runs(run.folder).query("levels == 'unseen'").set_index("game")
    assert rows["return"].to_dict() == {game: each.mean_return for game, each in run.scores.games.items()}
    assert rows["method"]["dodgeball"] == f"{rows['method']['fruitbot']}, on held-out games"
    assert set(read_curves(run.folder)["game"]) == set(GAMES)
    run_cli("report", run.folder, "--clips", 1)
    assert Path("report/report.html").read_text(encoding="utf-8").count("<figcaption>") == 3


def test_a_model_from_ones_own_loop_knows_its_games():
    model, _ = make(GAMES, overrides=SMALL)
    model.learn(64).save("own")
    assert list(evaluate("own.zip", num_levels=1).games) == GAMES


@pytest.mark.parametrize(
    ("env", "changes", "message"),
    [
        (["maze", "hiest"], {}, "game 'hiest'.*heist"),
        ("maze,maze", {}, "names a game twice"),
        ("all", {"n_envs": 8}, "Each of the 16 games needs an env"),
        (GAMES, {"env_kwargs.test_games": GAMES}, "leaves none"),
        (GAMES, {"env_kwargs.test_games": "maze", "fine_tune": "pretrained-maze"}, "have seen maze"),
        (GAMES, {"callback+": "sb3_fruitbot.LevelReplayCallback"}, "of one game"),
        (GAMES, {"policy_kwargs.objectives+": ImitateAgents({"fruitbot": "pretrained-fruitbot"})}, "none for bossfight"),
        ("maze", {"policy_kwargs.objectives+": ImitateAgents("pretrained-ppo")}, "other observations or actions"),
    ],
)
def test_a_mistake_is_named(env, changes, message):
    with pytest.raises(ValueError, match=message):
        train(env, overrides=TINY_SIZES | changes, verbose=0)
    assert not Path("logs").exists()


@pytest.mark.slow
def test_the_zoo_trains_and_plays_several_games(python):
    sizes = [f"{key}:{value}" for key, value in TINY_SIZES.items()]
    assert "bossfight: Score on unseen" in python(
        "-m", "rl_zoo3.train", "--env", "fruitbot+bossfight", "-n", 64, "-params", *sizes
    )
    command = ("--env", "fruitbot+bossfight", "-f", "logs", "-n", 5, "--no-render", "--env-kwargs", "on_game:'bossfight'")
    assert "Playing bossfight" in python("-m", "rl_zoo3.enjoy", *command)


def test_an_agent_learns_each_games_teacher_and_counts_what_they_saw():
    games = ["fruitbot", "starpilot"]
    changes = TINY_SIZES | {"env_kwargs.start_level": 500, "env_kwargs.num_levels": 10}
    taught = train(games, preset="general_taught", frames=512, seed=0, overrides=changes, verbose=0)
    teachers = [saved(SHIPPED_MODELS[f"pretrained-{game}"]) for game in games]
    assert [teacher["name"] for teacher in taught.record.teachers] == [f"pretrained-{game}" for game in games]
    assert 0 < taught.record.frames - sum(teacher.run.frames for teacher in teachers) <= 512
    assert evaluate(taught, on_game="starpilot", levels=[3]).scores[-1].label == "requested"

    frames = th.as_tensor(taught.model.rollout_buffer.observations)
    targets = taught.model.policy.objectives[-1].targets(taught.model)["teacher_log_probs"]
    for env_id, teacher in zip((0, 3), teachers, strict=True):
        with th.no_grad():
            expected = teacher.policy.get_distribution(frames[:, env_id]).distribution.probs
        assert np.abs(np.exp(targets[:, env_id]) - expected.numpy()).mean() < 0.005
    # On one rollout, again and again, it comes to choose as they do.
    model = taught.model
    model.lr_schedule, model.n_epochs = lambda _: 0.001, 10
    model.set_logger(Logger(None, []))
    model.train()
    model.train()
    assert (
        model.logger.name_to_value["train/imitation_loss"]
        < 0.5 * pd.read_csv(taught.folder / "progress.csv")["train/imitation_loss"].min()
    )

    resumed = train(resume=taught, frames=128, verbose=0)
    assert resumed.record.teachers == taught.record.teachers and resumed.record.frames - taught.record.frames <= 128


def test_a_rotation_counts_the_frames_of_every_stage():
    rotation = {"sb3_fruitbot.StageRotation": {"other_stages": ["procgen-fruitbot-v0"]}}
    env = make_task("fruitbot", {"env_wrapper": rotation}).make_env(1, 0, training=True)
    env.reset()
    n_episodes = sum(env.step(np.array([1]))[2][0] for _ in range(300))
    assert n_episodes > 2 and count_frames(env) == 300
