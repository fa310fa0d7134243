from collections import deque

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

UP, RIGHT, DOWN, LEFT = range(4)


def snake(size=8, body=None, apple=(0, 0)):
    env = gym.make("snake", size=size, render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    env.body, env.apple = deque(body or env.body), apple
    return env


def test_it_is_a_gymnasium_env():
    check_env(snake(), skip_render_check=True)
    assert len(np.unique(snake().render().reshape(-1, 3), axis=0)) == 4
    with pytest.raises(ValueError, match="0 to 3"):
        snake().step(4)


def test_apples_walls_and_turning_back():
    env = snake(apple=(4, 6))
    assert env.step(LEFT)[0].tolist() == [0, 0, 0, 1, 0, 1]
    assert env.step(RIGHT)[1:3] == (1, False) and len(env.body) == 4
    assert env.step(RIGHT)[0][RIGHT] == 1
    assert env.step(RIGHT)[1:3] == (0, True)


def test_the_body_kills_and_the_tail_makes_way():
    square = [(4, 4), (4, 3), (5, 3), (5, 4)]
    assert not snake(body=square).step(DOWN)[2]
    assert snake(body=[*square, (5, 5)]).step(DOWN)[2]


def test_going_in_circles_is_truncated():
    env = snake()
    ends = [env.step([DOWN, LEFT, UP, RIGHT][step % 4])[2:4] for step in range(64)]
    assert ends == [(False, False)] * 63 + [(False, True)]


@given(st.integers(0, 1000))
def test_a_move_is_fatal_exactly_when_its_feature_says_so(seed):
    env, generator = gym.make("snake", size=4).unwrapped, np.random.default_rng(seed)
    observation, apples, over = env.reset(seed=seed)[0], 0, False
    while not over:
        action = (env._direction + generator.integers(-1, 2)) % 4
        blocked = observation[action]
        observation, reward, over, truncated, _ = env.step(action)
        apples += reward
        assert over == blocked and len(set(env.body)) == 3 + apples and env.apple not in env.body
        over |= truncated
