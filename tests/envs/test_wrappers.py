import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3_fruitbot import AllowBacktracking, ButtonCombos, NoisyTV, ScaleReward, StageRotation
from tests.helpers import LotteryEnv, need


class Echo(LotteryEnv):
    """The reward is the action."""

    def step(self, action):
        return np.ones(1, np.float32), action, False, False, {}


def rewards(env, actions):
    env.reset()
    return [env.step(action)[1] for action in actions]


def test_backtracking_pays_only_for_a_new_best():
    env = AllowBacktracking(Echo())
    assert rewards(env, [2, -3, 1, 4, -1, 1, 1]) == [2, 0, 0, 2, 0, 0, 1]
    assert rewards(env, [-1, 2]) == [0, 1]
    assert rewards(ScaleReward(Echo(), 0.5), [2, -4]) == [1, -2]


@given(st.lists(st.integers(-9, 9)))
def test_backtracking_pays_the_best_running_total(steps):
    assert sum(rewards(AllowBacktracking(Echo()), steps)) == np.cumsum([0, *steps]).max()


def test_button_combos_press_a_real_games_buttons():
    need("stable_retro")
    import stable_retro

    # This game comes with stable-retro, which may distribute it.
    with stable_retro.make("Airstriker-Genesis-v0", render_mode=None) as game:
        env = ButtonCombos(game, [[], ["LEFT"], ["right", "B"]])

        def play(env, action):
            env.reset()
            return [env.step(action)[0].copy() for _ in range(150)][-1]

        idle, left, right = (play(env, action) for action in range(3))
        assert np.array_equal(right, play(game, np.isin(game.buttons, ["RIGHT", "B"]).astype(np.int8)))
        assert (idle != left).any() and (idle != right).any() and (left != right).any()
        with pytest.raises(ValueError, match="Did you mean 'LEFT'"):
            ButtonCombos(game, [["LEFF"]])
        with pytest.raises(ValueError, match="list of lists"):
            ButtonCombos(game, ["LEFT"])


def test_button_combos_need_buttons():
    with pytest.raises(ValueError, match="MultiBinary"):
        ButtonCombos(Echo(), [["LEFT"]])


@pytest.mark.parametrize("remote", [None, 0])
def test_tv_changes_with_its_remote_and_leaves_the_game_alone(remote):
    def watch(env):
        observations = [env.reset(seed=3)[0], *(env.step(action)[0] for action in (1, 0, 1)), env.reset()[0]]
        assert all(observation in env.observation_space for observation in observations)
        return np.array(observations)

    shown = watch(NoisyTV(gym.make("snake"), size=20, remote=remote, high=9))
    assert np.array_equal(shown[:, :6], watch(gym.make("snake")))
    assert np.diff(shown[:, 6:], axis=0).any(axis=1).tolist() == [remote is None, True, remote is None, True]
    assert np.array_equal(shown, watch(NoisyTV(gym.make("snake"), size=20, remote=remote, high=9)))
    with pytest.raises(ValueError, match="remote"):
        NoisyTV(gym.make("snake"), remote=4)


def test_rotation_goes_round_its_stages_and_follows_one_seed():
    def play(seed):
        env = StageRotation(
            gym.make("minigrid:MiniGrid-DoorKey-5x5-v0"), ["MiniGrid-DoorKey-6x6-v0", "MiniGrid-DoorKey-8x8-v0"]
        )
        played = []
        for episode in range(5):
            env.reset(seed=None if episode else seed)
            played.append((env.unwrapped.width, env.unwrapped.hash()))
        return played

    assert [width for width, _ in play(4)] == [6, 8, 5, 6, 8]
    assert play(4) == play(4) != play(7)
    with pytest.raises(ValueError, match="same spaces"):
        StageRotation(gym.make("snake"), ["CartPole-v1"]).reset(seed=1)
