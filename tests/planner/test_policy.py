from pathlib import Path

import pytest
import torch as th
from stable_baselines3 import A2C, PPO

from sb3_fruitbot import PlannerPolicy, VecCrashPenalty, VecTimedActions, evaluate, make_procgen_vec_env
from sb3_fruitbot.storage.shipped import PRETRAINED
from tests.helpers import TINY_RUN, run_zoo, saved, weights
from tests.planner.test_parts import MOVES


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


def test_play_costs_change_the_plan_and_are_stored(tmp_path):
    env = make_env()
    frames = th.as_tensor(env.reset()).permute(0, 3, 1, 2)
    usual, stated, careless = (
        PPO("PlannerPolicy", env, policy_kwargs={"play_costs": costs}, seed=0)
        for costs in (None, {"other_food": 6, "crash": 100, "missed_present": 10}, {"crash": 0})
    )
    values = careless.policy.predict_values(frames)
    assert th.equal(stated.policy.predict_values(frames), usual.policy.predict_values(frames))
    assert (values > usual.policy.predict_values(frames)).all()
    careless.save(tmp_path / "model.zip")
    careless.policy.save(tmp_path / "policy.pt")
    for policy in PPO.load(tmp_path / "model.zip").policy, PlannerPolicy.load(tmp_path / "policy.pt"):
        assert th.equal(policy.predict_values(frames), values)


@pytest.mark.parametrize(
    "costs, message", [({"crahs": 1}, "Did you mean 'crash'"), ({"crash": -100}, "at least 0"), ([6, 100], "key: value pairs")]
)
def test_bad_play_costs_are_refused(costs, message):
    with pytest.raises(ValueError, match=message):
        PPO("PlannerPolicy", make_env(), policy_kwargs={"play_costs": costs})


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
