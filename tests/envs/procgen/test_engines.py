import hashlib
import importlib.util
import json
import multiprocessing
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from sb3_fruitbot import make_procgen_vec_env
from sb3_fruitbot.envs.procgen.config import VISUAL_OPTIONS, GameConfig
from sb3_fruitbot.envs.procgen.engines.official import OfficialEngine
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.envs.procgen.vec_env import LevelSweepVecEnv
from tests.helpers import need

TRACES = [json.loads(line) for line in (Path(__file__).parents[2] / "data/procgen_traces.jsonl").read_text().splitlines()]
DRAWN_DIFFERENTLY_BY_ENVPOOL = {"bossfight", "caveflyer", "dodgeball", "heist", "starpilot"}


def first_levels(env, n_resets=1):
    levels = []
    for _ in range(n_resets):
        env.reset()
        levels.append([info["level_seed"] for info in env.unwrapped.reset_infos])
    return levels


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: "{game}-{distribution_mode}-{level}".format(**trace))
def test_reproduces_the_official_game(engine, trace):
    env = make_procgen_vec_env(trace["game"], 1, trace["distribution_mode"], 1, trace["level"], engine=engine)
    first_frame, frames, rewards, ends = env.reset(), hashlib.sha256(), {}, []
    for index, digit in enumerate(trace["actions"]):
        frame, (reward,), (done,), (info,) = env.step(np.array([int(digit, 16)]))
        frames.update(frame.tobytes())
        rewards.update({str(index): reward} if reward else {})
        ends += [index] if done else []
        assert info["level_seed"] == trace["level"]
    assert rewards == pytest.approx(trace["rewards"], abs=1e-4)
    assert ends == trace["episode_ends"]
    if engine == "procgen" or trace["game"] not in DRAWN_DIFFERENTLY_BY_ENVPOOL:
        assert hashlib.sha256(first_frame.tobytes()).hexdigest() == trace["first_frame_sha256"]
        assert frames.hexdigest() == trace["frames_sha256"]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.slow
def test_every_mode_and_visual_option_runs(engine, game):
    env = gym.make(game, engine=engine).unwrapped
    check_env(env, skip_render_check=True)
    sb3_check_env(env)
    flipped = [{name: name not in ("center_agent", "use_backgrounds")} for name in VISUAL_OPTIONS]
    for options in [*({"distribution_mode": mode} for mode in GAMES[game].modes), *flipped]:
        env = gym.make(game, engine=engine, **options)
        env.reset(seed=0)
        assert env.step(4)[0].std() > 0
        env.close()


def test_visual_options_change_the_frame(engine):
    plain, bare = (make_procgen_vec_env(seed=0, engine=engine, use_backgrounds=flag).reset() for flag in (True, False))
    assert np.median(bare) == 0 < np.median(plain)


def test_seeds_decide_the_levels_alike_in_both_engines(engine):
    def streams(seed):
        return first_levels(make_procgen_vec_env(n_envs=4, num_levels=0, seed=seed, engine=engine), n_resets=3)

    assert streams(1) == streams(1)
    assert not set(np.ravel(streams(1))) & set(np.ravel(streams(2)))
    assert len(set(np.ravel(streams(3_000_000_000)))) == 12
    # As the official engine draws them.
    assert sum(np.sum(streams(seed)) for seed in range(5)) == 63253526246


def test_sweep_plays_each_level_in_order_once(engine):
    env = LevelSweepVecEnv(GameConfig.parse(start_level=500, num_levels=9, engine=engine), 9)
    assert first_levels(env) == [list(range(500, 509))]
    ends = sum(env.step(np.full((9, 100), 4))[2].astype(int) for _ in range(6))
    assert ends.tolist() == [1] * 9


def test_all_levels_start_at_start_level(engine):
    env = make_procgen_vec_env(n_envs=8, num_levels=0, start_level=2**31 - 10, seed=0, engine=engine)
    assert min(np.ravel(first_levels(env, 3))) >= 2**31 - 10


def test_last_step_reports_its_own_level_and_frame(engine):
    env = make_procgen_vec_env(num_levels=0, seed=0, engine=engine)
    ((level,),) = first_levels(env)
    frames, _, (done,), (info,) = env.step(np.full((1, 500), 4))
    assert done and info["level_seed"] == level != env.unwrapped.reset_infos[0]["level_seed"]
    assert not np.array_equal(info["terminal_observation"], frames[0])
    assert info["episode"]["r"] == info["episode_rewards"].sum()


def test_reset_in_mid_episode_starts_afresh(engine):
    env = make_procgen_vec_env(num_levels=1, engine=engine)
    first = env.reset()
    assert not np.array_equal(env.step(np.full((1, 10), 7))[0], first)
    assert np.array_equal(env.reset(), first)
    assert env.step(np.array([4]))[3][0]["episode_frames"] == 1


def test_timeout_is_truncation_and_crash_is_not(engine):
    for game, timed_out in (("maze", True), ("fruitbot", False)):
        env = gym.make(game, num_levels=1, engine=engine)
        first, _ = env.reset()
        steps, terminated, truncated = 0, False, False
        while not (terminated or truncated):
            _, _, terminated, truncated, _ = env.step(4)
            steps += 1
        assert (truncated, terminated, steps == 500) == (timed_out, not timed_out, timed_out)
        assert np.array_equal(env.reset()[0], first)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_env_works_in_a_forked_child(engine):
    env = make_procgen_vec_env(n_envs=2, engine=engine)
    env.reset()

    def play():
        env.reset()
        assert env.step(np.array([4, 4]))[0].std() > 0

    child = multiprocessing.get_context("fork").Process(target=play, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "frutbot"}, "Did you mean 'fruitbot'.*starpilot"),
        ({"distribution_mode": "memory"}, "Valid: easy, hard$"),
        ({"num_levels": -1}, "num_levels.*from 0 to"),
        ({"num_levels": 2.5}, "whole number"),
        ({"start_level": -1}, "start_level.*from 0 to"),
        ({"start_level": 2**31 - 10, "num_levels": 200}, "from 0 to 9"),
        ({"n_envs": 0}, "n_envs"),
        ({"seed": -1}, "seed"),
        ({"engine": "gym"}, "envpool, procgen"),
        ({"use_background": False}, "use_backgrounds"),
        ({"use_backgrounds": "maybe"}, "True or False"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_procgen_vec_env(**options)


@pytest.mark.parametrize("actions", [[15], [-1], [1.5], [1, 2]])
def test_bad_actions_never_reach_the_engine(actions):
    env = make_procgen_vec_env()
    env.reset()
    with pytest.raises(ValueError, match="ctions"):
        env.step(np.array(actions))


def test_networks_import_without_an_engine(python):
    script = """
import sys
sys.modules.update(envpool=None, procgen=None)
from sb3_fruitbot import ImpalaCNN, make_procgen_vec_env
assert "rl_zoo3" not in sys.modules and "pygame" not in sys.modules
try:
    make_procgen_vec_env()
except ImportError as error:
    print(error)
"""
    assert "Intel Mac needs Python 3.10" in python("-c", script)


def test_missing_system_library_names_the_package(monkeypatch):
    if sys.platform != "linux" or importlib.util.find_spec("PyQt5") is None:
        pytest.skip("only envpool on Linux loads Qt")
    from sb3_fruitbot.envs.procgen.engines import envpool

    def fail(path):
        raise OSError("libGL.so.1: cannot open shared object file")

    monkeypatch.setattr(envpool.ctypes, "CDLL", fail)
    with pytest.raises(ImportError, match="apt install libgl1"):
        envpool._load_qt_from_wheel()


@pytest.mark.official_engine
def test_an_official_game_can_be_collected_while_another_is_being_made():
    need("procgen")
    (game,) = OfficialEngine(GameConfig.parse("fruitbot"), [0])._games
    closing = threading.Thread(target=game.close)
    with game._ffi._lock:
        closing.start()
        closing.join(10)
        assert not closing.is_alive()
