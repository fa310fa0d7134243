"""Every method and argument of ``gymnasium.Env`` and SB3's ``VecEnv`` works, or is refused with the reason."""

import copy
import importlib.metadata
import struct

import gymnasium as gym
import numpy as np
import pytest

from sb3_fruitbot import VecActionSubset, VecMirror, make_procgen_vec_env
from sb3_fruitbot.envs.procgen.config import GameConfig
from sb3_fruitbot.envs.procgen.engines.envpool import EnvpoolEngine
from sb3_fruitbot.envs.procgen.games import GAMES
from tests.helpers import need

OFFICIAL_DEFAULTS = {
    "use_sequential_levels": False,
    "rand_seed": None,
    "num_threads": 4,
    "render": False,
    "debug": False,
    "debug_mode": 0,
    "resource_root": None,
}


def started(n_envs=2, **options):
    env = make_procgen_vec_env(n_envs=n_envs, **options)
    env.reset()
    return env


@pytest.mark.parametrize("name", OFFICIAL_DEFAULTS)
def test_procgens_other_options_are_taken_at_their_defaults_alone(name):
    assert gym.make("fruitbot", **OFFICIAL_DEFAULTS).reset()[0].std() > 0
    with pytest.raises(ValueError, match=f"{name} is supported only at its default"):
        gym.make("fruitbot", **{name: 1})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gym.make("fruitbot").reset(options={"level": 3}), ValueError, "no options at a reset, such as 'level'"),
        (lambda: gym.make("snake").reset(options={"size": 3}), ValueError, "no options"),
        (lambda: gym.make("snake", render_mode="ansi"), ValueError, "Valid: rgb_array"),
        (lambda: gym.make("fruitbot").unwrapped.render(), gym.error.ResetNeeded, "reset"),
        (lambda: make_procgen_vec_env().step(np.array([4])), gym.error.ResetNeeded, "reset"),
        (lambda: started().set_options({"level": 3}), ValueError, "no options"),
        (lambda: started().set_options([{}, {"level": 3}]), ValueError, "no options"),
        (lambda: started().set_attr("mine", 1), NotImplementedError, "no separate envs"),
        (lambda: started().env_method("render"), NotImplementedError, "no separate envs"),
        (lambda: started().get_attr("game_config", 2), IndexError, "out of range"),
        (lambda: started().step_wait(), RuntimeError, "step_async"),
        (lambda: copy.deepcopy(started().unwrapped), TypeError, "inside the native engine"),
        (lambda: VecMirror(started()).step(np.array([4, -1])), ValueError, "from 0 to 14"),
        (lambda: VecActionSubset(started(), [1, 4]).step(np.array([0.5, 1])), ValueError, "integers"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_what_cannot_work_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_rendering_gives_the_frames_or_says_why_not():
    env = gym.make("fruitbot", render_mode="rgb_array_list")
    frames = [env.reset(options={})[0], env.step(7)[0]]
    assert np.array_equal(env.render(), frames)
    assert started(4, render_mode="rgb_array").render().shape == (128, 128, 3)
    with pytest.warns(UserWarning, match="needs a render_mode"):
        env = gym.make("fruitbot").unwrapped
        env.reset()
        env.render()


def test_a_generator_that_is_set_decides_the_levels():
    def first_level(seed):
        env = gym.make("fruitbot", num_levels=0)
        env.np_random = np.random.default_rng(seed)
        return env.reset()[1]["level_seed"]

    assert first_level(1) == first_level(1) != first_level(2)


def test_jumper_in_memory_mode_times_out_at_2000_frames(engine):
    _, _, (done,), (info,) = started(1, game="jumper", distribution_mode="memory", num_levels=1, engine=engine).step(
        np.full((1, 2500), 4)
    )
    assert (done, info["episode_frames"], info["TimeLimit.truncated"]) == (True, 2000, True)


@pytest.mark.official_engine
@pytest.mark.parametrize("game", GAMES)
def test_timeouts_are_those_in_the_official_engines_own_state(game):
    need("procgen")
    from procgen import ProcgenGym3Env

    for mode in GAMES[game].modes:
        state, offset = ProcgenGym3Env(1, game, distribution_mode=mode).get_state()[0], 0
        # Game::serialize writes three strings, each after so many 4-byte fields, and then four fields before the timeout.
        for n_fields in (1, 18, 1):
            offset += 4 * n_fields
            offset += 4 + struct.unpack_from("i", state, offset)[0]
        assert struct.unpack_from("i", state, offset + 16)[0] == GameConfig.parse(game, mode).timeout, mode


def test_an_envpool_that_draws_other_frames_is_refused(monkeypatch):
    need("envpool")
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "1.2.7")
    with pytest.raises(ImportError, match=r"pip install envpool==1\.2\.5"):
        EnvpoolEngine.import_library.__wrapped__()


def test_envpool_may_be_imported_first(python):
    need("envpool")
    script = "import envpool, envpool.procgen, sb3_fruitbot; print(sb3_fruitbot.make_procgen_vec_env().reset().shape)"
    assert "(1, 64, 64, 3)" in python("-c", script)
