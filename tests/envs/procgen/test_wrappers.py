import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from sb3_fruitbot import VecActionSubset, VecCrashPenalty, VecMirror, VecTimedActions, make_procgen_vec_env


def game(n_envs=1, **options):
    env = make_procgen_vec_env(n_envs=n_envs, num_levels=1, **options)
    env.reset()
    return env


def test_action_subset_plays_the_chosen_actions():
    subset, plain = VecActionSubset(game(3), [1, 4, 7]), game(3)
    assert subset.action_space.n == 3
    assert np.array_equal(subset.step(np.array([2, 0, 1]))[0], plain.step(np.array([7, 1, 4]))[0])


def test_timed_actions_equal_single_frames_across_episode_ends(engine):
    rows = [[1, 1, 4], [4, 4, 4], [7, 4, 4]]
    timed = VecTimedActions(game(2, engine=engine), n_frames=3, actions=[(1, 2), (4, 0), (7, 1)])
    plain, episodes = [game(engine=engine), game(engine=engine)], 0
    for actions in np.random.default_rng(0).integers(3, size=(100, 2)):
        frames, rewards, dones, _ = timed.step(actions)
        for index, env in enumerate(plain):
            total = 0
            for key in rows[actions[index]]:
                frame, reward, done, _ = env.step(np.array([key]))
                total += reward[0]
                if done[0]:
                    break
            assert np.array_equal(frames[index], frame[0]) and (rewards[index], dones[index]) == (total, done[0])
        episodes += dones.sum()
    assert episodes >= 3


def test_crash_penalty_spares_the_logged_score():
    stay = np.full((1, 500), 4)
    raw = game().step(stay)[1][0]
    _, (reward,), _, (info,) = VecCrashPenalty(game(), penalty=8, reward_scale=0.25).step(stay)
    assert (reward, info["episode"]["r"]) == ((raw - 8) / 4, raw)


def test_crash_penalty_spares_timeouts_and_completions():
    env = VecCrashPenalty(make_procgen_vec_env("maze", 16, seed=0))
    env.reset()
    _, rewards, dones, _ = env.step(np.random.default_rng(0).integers(9, size=(16, 500)))
    assert dones.all() and set(rewards) == {0, 10}


def test_mirror_flips_frames_and_actions_of_every_second_env():
    mirrored, plain = VecMirror(game(2)), game(2)
    frames, expected = mirrored.step(np.array([1, 1]))[0], plain.step(np.array([1, 7]))[0]
    assert np.array_equal(frames[0], expected[0]) and np.array_equal(frames[1], expected[1, :, ::-1])
    last, expected_last = (env.step(np.full((2, 500), 4))[3][1]["terminal_observation"] for env in (mirrored, plain))
    assert np.array_equal(last, expected_last[:, ::-1])


def test_wrappers_translate_names_and_mirror_images_of_actions():
    env = VecTimedActions(VecActionSubset(game(), [7, 4, 1]), 4, [(0, 3), (1, 0), (2, 3)], release=1)
    assert env.get_attr("action_names") == [["right x3", "stay x4", "left x3"]]
    assert env.get_attr("mirrored_actions") == [[2, 1, 0]]
    with pytest.raises(ValueError, match="mirror image"):
        VecActionSubset(game(), [1, 4]).get_attr("mirrored_actions")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: VecActionSubset(game(), [1, 15]), "from 0 to 14"),
        (lambda: VecActionSubset(game(), []), "at least one"),
        (lambda: VecTimedActions(game(), 2, [(1, 3)]), "frames held"),
        (lambda: VecTimedActions(game(), 2, [1, 4]), "pair"),
        (lambda: VecTimedActions(VecTimedActions(game())), "already"),
        (lambda: VecCrashPenalty(make_vec_env("CartPole-v1")), "Procgen"),
        (lambda: VecCrashPenalty(game(), -8), "at least 0"),
        (lambda: VecMirror(game(game="coinrun")), "symmetric"),
        (lambda: VecMirror(VecTimedActions(game())), "before"),
    ],
)
def test_bad_wrappers_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
