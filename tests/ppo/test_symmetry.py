"""A symmetric network answers a mirror image with the mirror image of its answer, however long it has trained."""

import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO

from sb3_fruitbot import SymmetricCNN, VecActionSubset, load, make, make_procgen_vec_env, train
from sb3_fruitbot.networks.reflection import WeightTies
from tests.helpers import TINY_SIZES, weights

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SYMMETRIC = TINY_SIZES | {"policy_kwargs.objectives.PredictLastAction.warm_up": 64}
#: In the general recipe, left and right change places among the held keys and among the taps.
MIRRORED_ACTIONS = [6, 7, 8, 3, 4, 5, 0, 1, 2, 9, 10, 11, 12, 13, 14, 18, 16, 17, 15]


def random_frames(*shape):
    return th.randint(256, (4, *shape), dtype=th.uint8, generator=th.Generator().manual_seed(0))


def is_symmetric(network, frames):
    with th.no_grad():
        return th.allclose(network(frames.flip(-1)), network.features_reflection.apply(network(frames)), atol=1e-3)


@settings(max_examples=20)
@given(
    depths=st.lists(st.sampled_from([16, 18, 24]), min_size=1, max_size=3),
    n_blocks=st.integers(0, 2),
    shape=st.sampled_from([(6, 64, 64), (3, 36, 32), (4, 42, 96)]),
    steering=st.booleans(),
    query=st.booleans(),
)
def test_any_tied_weights_give_mirrored_features(shape, **options):
    # With fewer units, some cells would be all zeros, and tie for the character's place.
    th.manual_seed(0)
    network = SymmetricCNN(spaces.Box(0, 255, shape, "uint8"), features_dim=16, **options)
    assert is_symmetric(network, random_frames(*shape))
    # Some layers start at zero, where any reflection would do.
    for parameter in network.parameters():
        parameter.data += 0.1 * th.randn_like(parameter)
    assert not is_symmetric(network, random_frames(*shape))
    WeightTies(network.reflections()).tie_weights()
    assert is_symmetric(network, random_frames(*shape))


def test_a_trained_policy_mirrors_its_actions_and_its_predictions_and_keeps_its_value():
    first = train("starpilot", frames=256, seed=0, overrides=SYMMETRIC, verbose=0)
    run = train(resume=first.folder, frames=256, verbose=0)
    policy = load(run.folder, device="cpu")[0].policy
    assert not th.equal(weights(policy), weights(first.model.policy))
    policy.mixed_precision = False
    frames = random_frames(6, 64, 64)
    with th.no_grad():
        upright, mirrored = (policy.get_distribution(each).distribution.probs for each in (frames, frames.flip(-1)))
        assert th.allclose(mirrored[:, MIRRORED_ACTIONS], upright, atol=1e-4)
        assert not th.allclose(mirrored, upright, atol=1e-4)
        assert th.allclose(policy.predict_values(frames.flip(-1)), policy.predict_values(frames), atol=1e-4)

        for objective in policy.objectives[1:]:
            actions = th.arange(4 * objective.horizon).view(4, -1) % 19
            plain = objective.head.predict(policy.extract_features(frames), actions)
            turned = objective.head.predict(policy.extract_features(frames.flip(-1)), th.tensor(MIRRORED_ACTIONS)[actions])
            assert th.allclose(turned[:, : objective.horizon], plain[:, : objective.horizon], atol=1e-4)


def test_actions_without_a_mirror_image_leave_the_heads_free():
    env = VecActionSubset(make_procgen_vec_env("ninja", n_envs=2, seed=0), [4, 5, 7, 8])
    options = {"features_extractor_class": SymmetricCNN, "objectives": "sb3_fruitbot.PredictLastAction"}
    policy = PPO("ProcgenCnnPolicy", env, n_steps=8, batch_size=16, policy_kwargs=options, device="cpu").learn(32).policy
    assert is_symmetric(policy.features_extractor, random_frames(3, 64, 64))
    for layer in (policy.action_net, policy.value_net):
        assert not th.allclose(policy.features_extractor.features_reflection.apply(layer.weight), layer.weight, atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"policy_kwargs.share_features_extractor": False},
        {"policy_kwargs.net_arch": [8]},
        {"policy_kwargs.value_head": "gmm"},
        {"policy": "ProcgenCnnLstmPolicy", "policy_kwargs.lstm_hidden_size": 8},
    ],
)
def test_it_stays_symmetric_in_any_policy(changes):
    algo = "ppo_lstm" if "policy" in changes else "ppo"
    model, _ = make("maze", preset="general", algo=algo, seed=0, overrides=SYMMETRIC | changes, device="cpu")
    model.learn(128).policy.set_training_mode(False)
    for network in (model.policy.pi_features_extractor, model.policy.vf_features_extractor):
        assert is_symmetric(network, random_frames(6, 64, 64))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [((3, 64, 64), {"depths": [5, 8]}, "even depths"), ((3, 84, 84), {}, "16 pixels wide, which must divide the width")],
)
def test_sizes_that_cannot_be_symmetric_are_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        SymmetricCNN(spaces.Box(0, 255, shape, "uint8"), **options)
