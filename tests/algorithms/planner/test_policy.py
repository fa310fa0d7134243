from pathlib import Path

import pytest
import torch as th
from stable_baselines3 import A2C, PPO

from sb3_fruitbot import PlannerPolicy, VecCrashPenalty, VecTimedActions, evaluate, make_procgen_vec_env
from sb3_fruitbot.storage.models import PRETRAINED
from tests.algorithms.planner.test_parts import MOVES
from tests.helpers import TINY_RUN, run_zoo, saved, weights


def make_env(n_envs=2, moves=MOVES, **kwargs):
    return VecTimedActions(make_procgen_vec_env(n_envs=n_envs, seed=0, **kwargs), 4, moves)


@pytest.mark.slow
def test_it_learns_to_pass_walls():
    model = PPO("PlannerPolicy", make_env(16), 0.001, n_steps=32, batch_size=64, n_epochs=2, seed=0)

    def frames_survived():
        result = evaluate(model, start_level=10**9, num_levels=20, wrap_env=lambda env: VecTimedActions(env, 4, MOVES))
        return result.scores[0].statistics()["mean_frames"]

    before = frames_survived()
    model.learn(8192)
    assert frames_survived() > 1.5 * before


def test_it_explores_only_in_rollouts():
    policy = saved(PRETRAINED).policy
    frames = policy.obs_to_tensor(make_env(16).reset())[0]
    playing = policy.get_distribution(frames).distribution.probs
    policy(frames, deterministic=True)
    assert th.equal(policy.action_dist.distribution.probs, playing)
    policy(frames)
    assert policy.action_dist.distribution.probs.min() > 1e-3 > playing.min()


def test_a_policy_is_saved_alone(tmp_path):
    env = make_env(distribution_mode="hard")
    policy = PPO("PlannerPolicy", env, policy_kwargs={"distribution_mode": "hard"}).policy
    policy.save(tmp_path / "policy.pt")
    assert th.equal(weights(PlannerPolicy.load(tmp_path / "policy.pt")), weights(policy))


@pytest.mark.parametrize("preset", ["best", "hard"])
@pytest.mark.slow
def test_presets_train_and_resume(preset, in_tmp_path):
    run_zoo("train", *TINY_RUN, "-conf", preset, "--save-freq", 128)
    checkpoint = Path("logs/ppo/fruitbot_1/rl_model_128_steps.zip")
    run_zoo("train", "--env", "fruitbot", "--eval-episodes", 2, "-i", checkpoint)
    resumed = saved(Path("logs/ppo/fruitbot_2/fruitbot.zip"))
    assert resumed.steps == 256 and isinstance(resumed.policy, PlannerPolicy)
    assert not th.equal(weights(resumed.policy), weights(saved(checkpoint).policy))


@pytest.mark.parametrize(
    "algorithm, build_env, message",
    [
        (PPO, lambda: make_procgen_vec_env(n_envs=2), "3, 5, 7 or 9 moves"),
        (PPO, lambda: make_env(moves=MOVES[::-1]), "with the moves left x3, left x2"),
        (PPO, lambda: make_env(game="coinrun"), "only FruitBot"),
        (PPO, lambda: make_env(distribution_mode="hard"), "is easy, and the game's is hard"),
        (PPO, lambda: VecCrashPenalty(make_env()), "game's own rewards"),
        (A2C, make_env, "Only PPO"),
    ],
)
def test_what_it_would_misread_is_refused(algorithm, build_env, message):
    with pytest.raises((ValueError, TypeError), match=message):
        algorithm(PlannerPolicy, build_env(), n_steps=32).learn(1)


def test_the_zoo_refuses_the_wrong_mode_before_it_makes_a_folder(in_tmp_path):
    with pytest.raises(SystemExit, match="hard for hard mode"):
        run_zoo("train", *TINY_RUN, "-conf", "best", "--env-kwargs", "distribution_mode:'hard'")
    assert not Path("logs/ppo/fruitbot_1").exists()
