import json
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results

from sb3_fruitbot import compare, evaluate, load, record, train
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.storage.finding import find_model
from sb3_fruitbot.storage.model_file import ModelFile
from sb3_fruitbot.storage.shipped import FOLDER, GAME_AGENTS, SHIPPED_MODELS, read_listing
from tests.helpers import TINY_PARAMS, TINY_SIZES, run_cli, run_zoo, saved, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
ROOT = Path(__file__).parents[2]
EPISODES = json.loads((ROOT / "tests/data/agent_episodes.json").read_text())


def test_every_game_has_an_agent_and_together_they_are_small():
    assert list(GAME_AGENTS) == [f"pretrained-{game}" for game in GAMES]
    assert sum(path.stat().st_size for path in FOLDER.rglob("*.zip")) <= 30e6
    assert (ROOT / "docs/images/agents.webp").stat().st_size <= 3e6


@pytest.mark.parametrize("name", GAME_AGENTS)
def test_an_agent_plays_the_episodes_that_the_table_counted(name):
    result = evaluate(name, num_levels=len(EPISODES[name]))
    played = [[episode.level, episode.score, episode.frames] for episode in result.episodes]
    # Another CPU's rounding may tip a sampled action once in a great while, and the episode goes its own way from there.
    assert sum(episode not in played for episode in EPISODES[name]) <= 1, played


@pytest.mark.parametrize("name", GAME_AGENTS)
def test_an_agent_is_the_final_model_of_the_tables_run(name):
    listed, info = read_listing()[name], ModelFile(GAME_AGENTS[name]).info
    folder = ROOT / f"benchmarks/runs/procgen16_long/general_long,env={listed.game}/seed1"
    scores = json.loads((folder / "scores.json").read_text())
    assert (info.run.run_id, info.steps_left) == (json.loads((folder / "run.json").read_text())["run_id"], 0)
    assert (listed.mean_return, list(listed.ci95)) == (scores["mean_return"], scores["ci95"])


def test_the_command_lists_what_each_model_says_of_itself(capsys):
    run_cli("agents")
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.startswith("pretrained")}
    assert lines.keys() == SHIPPED_MODELS.keys()
    for name, path in SHIPPED_MODELS.items():
        run, listed = ModelFile(path).info.run, read_listing()[name]
        _, game, mean, _, _, _, _, frames, seed, command = lines[name].split(maxsplit=9)
        assert (game, frames, int(seed)) == (run.game, f"{run.frames:,}", run.seed)
        assert (float(mean), command.strip()) == (round(listed.mean_return, 2), listed.command)


def test_an_agent_loads_with_its_game_and_with_sb3_alone():
    model, env = load("pretrained-heist")
    assert env.step(model.predict(env.reset())[0])[3][0]["level_seed"] in range(200, 1200)
    assert env.get_attr("game_config")[0].game == "heist"
    assert weights(PPO.load(GAME_AGENTS["pretrained-heist"], device="cpu").policy).equal(weights(model.policy))


def test_an_agent_can_be_compared_recorded_and_played_against(monkeypatch, capsys):
    import pygame

    level, score, n_frames = EPISODES["pretrained-heist"][0]
    assert "A is ahead on 0 levels, level on 2" in str(compare("pretrained-heist", "pretrained-heist", num_levels=2))
    record("pretrained-heist", "heist.mp4", frames_dir="frames", panel=True)
    assert len(list(Path("frames").rglob("*.png"))) == n_frames
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("sb3_fruitbot.envs.window.FRAMES_PER_SECOND", 0)
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: defaultdict(bool, {pygame.K_LEFT: True}))
    run_cli("play", "pretrained-heist", "--level", level)
    assert capsys.readouterr().out.endswith(f"and the agent {score:g}.\n")


@pytest.mark.parametrize("route", ["python", "zoo"])
def test_an_agent_is_fine_tuned_from_its_weights(route):
    path = GAME_AGENTS["pretrained-maze"]
    if route == "python":
        train("maze", fine_tune="pretrained-maze", frames=256, overrides=TINY_SIZES, verbose=0)
    else:
        run_zoo(
            "train", "--env", "maze", "-i", path, "-n", 128, "-params", *TINY_PARAMS, f"evaluation:{TINY_SIZES['evaluation']}"
        )
    tuned, shipped = saved("logs/ppo/maze_1/maze.zip"), saved(path)
    assert (tuned.steps, tuned.run.hyperparams["fine_tune"]) == (128, "pretrained-maze")
    assert 0 < (weights(tuned.policy) - weights(shipped.policy)).norm() < 0.2 * weights(shipped.policy).norm()


@pytest.mark.parametrize(("name", "env", "steps"), [("pretrained-heist", "heist", 700), ("pretrained-ppo", "fruitbot", 350)])
def test_enjoy_plays_an_agent_on_its_test_levels(name, env, steps):
    run_zoo("enjoy", "--env", env, "-f", name, "--no-render", "-n", steps, "--reward-log", "rewards")
    episodes = load_results("rewards")
    assert episodes["level_seed"].between(200, 1199).all() and episodes["r"].max() >= 10


@pytest.mark.parametrize("flags", [(), ("--env", "heist")])
def test_enjoy_names_the_game_that_an_agent_needs(flags):
    with pytest.raises(SystemExit, match="pretrained-maze plays maze, so it needs --env maze"):
        run_zoo("enjoy", "-f", "pretrained-maze", *flags)


def test_a_users_own_model_or_logs_keep_their_name(tiny_run, capsys):
    Path("pretrained-maze").mkdir()
    assert find_model("pretrained-maze") == GAME_AGENTS["pretrained-maze"]
    Path("pretrained-maze.zip").touch()
    assert find_model("pretrained-maze") == Path("pretrained-maze.zip")
    shutil.copytree(tiny_run.parents[1], "pretrained")
    run_zoo("enjoy", "--env", "fruitbot", "-f", "pretrained", "--no-render", "-n", 1)
    assert f"Loading {Path('pretrained/ppo/fruitbot_1/fruitbot.zip')}" in capsys.readouterr().out


def test_a_mistyped_name_points_to_the_list():
    with pytest.raises(ValueError, match="sb3-fruitbot agents"):
        find_model("pretrained_maze")
