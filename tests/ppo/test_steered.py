"""The network's pulls reach the keys that go their way."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3 import PPO

from sb3_fruitbot import VecActionSubset, load, make, make_procgen_vec_env, train
from sb3_fruitbot.ppo.steered import SteeredActions
from tests.helpers import TINY_SIZES

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def pulled_actions(policy, direction):
    layer, features = policy.action_net, th.zeros(2, policy.features_dim)
    features[1, direction - 4] = 1
    gain = layer(features).diff(dim=0)[0] - layer.weight[:, direction - 4]
    return np.flatnonzero(gain.detach() > 0.5).tolist()


def test_each_pull_raises_the_keys_and_the_tap_of_its_direction_also_in_a_loaded_model():
    run = train("maze", frames=128, overrides=TINY_SIZES | {"player": None}, verbose=0)
    for policy in (run.model.policy, load(run.folder)[0].policy):
        up, left, down, right = (pulled_actions(policy, direction) for direction in range(4))
        assert (up, left, down, right) == ([2, 5, 8, 17], [0, 1, 2, 15], [0, 3, 6, 16], [6, 7, 8, 18])


@pytest.mark.parametrize(("key", "move"), [(1, [0, -1]), (3, [1, 0]), (5, [-1, 0]), (7, [0, 1])])
def test_the_moves_are_those_that_the_player_makes_on_the_screen(key, move):
    env = make_procgen_vec_env("bigfish", n_envs=2, num_levels=1, seed=0, use_backgrounds=False)
    env.reset()
    for keys in [[5, 5]] * 5 + [[4, 4]] * 5 + [[key, 4]] * 3:
        moved, still = env.step(np.array(keys))[0].any(axis=3)
    shift = np.argwhere(moved & ~still).mean(axis=0) - np.argwhere(still & ~moved).mean(axis=0)
    assert np.round(shift / np.abs(shift).max()).tolist() == move == list(env.get_attr("action_moves")[0][key])


@pytest.mark.parametrize(
    ("make_env", "left"),
    [
        (lambda: VecActionSubset(make_procgen_vec_env(), [7, 4, 1]), [2]),
        (lambda: gym.make("maze"), [0, 1, 2]),
        (lambda: gym.wrappers.TransformAction(gym.make("maze"), lambda action: action + 3, gym.spaces.Discrete(3)), []),
    ],
    ids=["a subset", "a single env", "the user's own actions"],
)
def test_the_directions_follow_the_envs_actions_or_stay_unknown(make_env, left):
    policy_kwargs = {"features_extractor_class": "player_centered_cnn", "objectives": "sb3_fruitbot.PredictLastAction"}
    model = PPO("ProcgenCnnPolicy", make_env(), n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=policy_kwargs).learn(8)
    assert pulled_actions(model.policy, 1) == left


def test_the_recipe_trains_in_bfloat16():
    changes = {"policy_kwargs.mixed_precision": True, "callback": None, "learning_rate": 1e-3}
    model = make("maze", overrides=TINY_SIZES | changes)[0].learn(128)
    assert model.policy.features_extractor.steering.pull.weight.abs().max() > 0
    assert model.logger.name_to_value["train/last_action_loss"] > 0


def test_a_separate_critic_looks_from_where_the_actor_finds_the_player():
    changes = {"policy_kwargs.share_features_extractor": False, "player": None}
    model, env = load(train("maze", frames=128, overrides=TINY_SIZES | changes, verbose=0))
    policy = copy.deepcopy(model.policy)
    frames = policy.obs_to_tensor(env.reset())[0]
    before = policy.predict_values(frames)
    policy.pi_features_extractor.locator.score.weight.data *= -10
    assert th.equal(policy.vf_features_extractor.locate(frames), policy.pi_features_extractor.locate(frames))
    assert not th.equal(policy.predict_values(frames), before)


@pytest.mark.parametrize(
    ("algo", "changes"),
    [
        ("ppo", {"policy_kwargs.net_arch": [32]}),
        ("ppo", {"policy_kwargs.features_extractor_kwargs.steering": False}),
        ("ppo", {"policy_kwargs.features_extractor_class": "impala_cnn"}),
        ("ppo_lstm", {"policy": "ProcgenCnnLstmPolicy"}),
    ],
)
def test_the_recipe_trains_where_the_last_features_are_no_pulls(algo, changes):
    model = make("maze", preset="general", algo=algo, overrides=TINY_SIZES | changes | {"callback": None})[0].learn(64)
    assert not isinstance(model.policy.action_net, SteeredActions)
    assert model.logger.name_to_value["train/last_action_loss"] > 0
