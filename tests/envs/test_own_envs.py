"""The general recipe on the user's own env."""

import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch as th

from sb3_fruitbot import ShrinkFrames, evaluate, record, train
from sb3_fruitbot.envs import gym_task
from tests.helpers import TINY_SIZES, run_cli, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")


class Catch(gym.Env):
    """Move a paddle under a falling ball. Random moves catch about one in four."""

    action_space = gym.spaces.Discrete(3)
    observation_space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def __init__(self, prize=1.0, render_mode=None):
        self.prize, self.render_mode = prize, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.height, self.ball, self.paddle = 0, self.np_random.integers(16), 8
        return self.render(), {}

    def step(self, action):
        self.height, self.paddle = self.height + 1, np.clip(self.paddle + action - 1, 0, 15)
        is_over = self.height == 14
        return self.render(), self.prize * (is_over and abs(self.ball - self.paddle) <= 2), is_over, False, {}

    def render(self):
        cells = np.zeros((16, 16, 3), np.uint8)
        cells[self.height, self.ball, 0] = cells[15, self.paddle, 1] = 255
        return cells.repeat(2, axis=0).repeat(2, axis=1)


def test_the_general_recipe_learns_an_env_of_ones_own_in_one_call():
    run = train(Catch, preset="general", frames=60_000, seed=0, verbose=0)
    assert run.folder == Path("logs/ppo/Catch_1") and run.record.frames == 2 * run.model.num_timesteps
    assert evaluate(run, random_actions=True).mean_return < 0.45 and run.scores.mean_return > 0.8
    assert record(run.folder).episodes == run.scores.episodes[:1]


def test_a_registered_id_brings_its_arguments_and_its_time_limit_and_need_not_be_registered_again(monkeypatch):
    spec = gym.envs.registration.EnvSpec("mine/Catch-v0", Catch, max_episode_steps=14, kwargs={"prize": 5})
    with monkeypatch.context() as patch:
        patch.setitem(gym.registry, spec.id, spec)
        run = train(spec.id, frames=128, overrides=TINY_SIZES | {"evaluation.test_episodes": 20}, verbose=0)
    assert {episode.score for episode in evaluate(run.folder).episodes} == {0, 5}
    assert "TimeLimit" in str(run.model.env.unwrapped.envs[0])
    run_cli("train", "--resume", run.folder, "--frames", 128)
    assert Path("logs/ppo/mine-Catch-v0_2/scores.json").is_file()


def test_an_env_that_is_already_made_is_refused():
    with pytest.raises(ValueError, match="an env's class, or a function that makes one"):
        train(Catch())


def test_the_zoo_takes_the_general_recipe_for_an_atari_game(python):
    sizes = [f"{key}:{value}" for key, value in TINY_SIZES.items()]
    command = ("--env", "BreakoutNoFrameskip-v4", "-conf", "general", "-n", 64, "-params", *sizes)
    assert "about 128 game frames" in python("-m", "rl_zoo3.train", *command)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((210, 160, 3), (64, 64, 3)), ((3, 128, 40), (64, 40, 3)), ((84, 84), (64, 64, 1)), ((7, 7, 1),) * 2],
)
def test_any_image_becomes_small_with_its_channels_last(shape, expected):
    env = Catch()
    env.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
    wrapped = ShrinkFrames(env)
    frame = wrapped.observation(np.full(shape, 200, np.uint8))
    assert frame.shape == expected and frame in wrapped.observation_space and (frame == 200).all()


class Shifted(Catch):
    """The same game, whose actions are -1, 0 and 1."""

    action_space = gym.spaces.Discrete(3, start=-1)

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(action + 1)


def test_actions_may_start_anywhere():
    plain, shifted = (train(env, frames=512, seed=0, overrides=TINY_SIZES, verbose=0) for env in (Catch, Shifted))
    assert th.equal(weights(plain.model.policy), weights(shifted.model.policy))
    assert evaluate(shifted.folder).mean_return == plain.scores.mean_return


class ClosesOnce(Catch):
    is_closed = False

    def close(self):
        assert not self.is_closed
        self.is_closed = True


def test_an_env_is_closed_once():
    run = train(ClosesOnce, frames=128, overrides=TINY_SIZES, verbose=0)
    assert run.model.env.get_attr("is_closed") == [True] * 4


class Endless(Catch):
    def step(self, action):
        return self.render(), 1.0, False, False, {}


def test_an_episode_without_an_end_is_cut_unless_it_has_a_limit_of_its_own(monkeypatch):
    monkeypatch.setattr(gym_task, "MAX_EPISODE_FRAMES", 10)
    assert train(Endless, frames=128, overrides=TINY_SIZES, verbose=0).scores.mean_return == 10
    limit = {"env_wrapper+": {"gymnasium.wrappers.TimeLimit": {"max_episode_steps": 8}}}
    assert train(Endless, frames=128, overrides=TINY_SIZES | limit, verbose=0).scores.mean_return == 16


class DrawsGlobally(Catch):
    def __init__(self, render_mode=None):
        super().__init__(random.random(), render_mode)

    def step(self, action):
        observation, _, is_over, *rest = super().step(action)
        return observation, self.prize + random.random() + np.random.rand() + th.rand(()).item(), is_over, *rest


def test_an_episode_depends_only_on_its_seed_however_the_env_draws():
    run = train(DrawsGlobally, frames=128, overrides=TINY_SIZES, verbose=0)
    episodes = evaluate(run.model, start_level=0, num_levels=4).episodes
    assert evaluate(run.model, levels=[2]).episodes == [episodes[2]]
    assert len({episode.score for episode in episodes}) == 4
    assert len(set(episodes[0].rewards)) == len(episodes[0].rewards)
