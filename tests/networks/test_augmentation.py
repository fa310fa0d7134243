import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

from sb3_fruitbot import VecActionSubset, make_procgen_vec_env
from sb3_fruitbot.networks.augmentation import AUGMENTATIONS, Augmentation
from tests.helpers import TINY_IMPALA, weights

FRAME = th.randint(1, 256, (3, 64, 64), dtype=th.uint8, generator=th.Generator().manual_seed(0))


def augment(names, n_samples=64, seed=0, **options):
    th.manual_seed(seed)
    space = spaces.Box(0, 255, FRAME.shape, np.uint8)
    return Augmentation(names, space, **options)(FRAME.expand(n_samples, -1, -1, -1), n_samples)


def make_model(algorithm=PPO, env=None, **options):
    policy = "ProcgenCnnPolicy" if algorithm is PPO else "ProcgenCnnLstmPolicy"
    env = env or make_procgen_vec_env(n_envs=2)
    return algorithm(policy, env, n_steps=8, batch_size=16, n_epochs=2, policy_kwargs={**TINY_IMPALA, **options}, seed=0)


@pytest.mark.parametrize("name", AUGMENTATIONS[1:])
def test_is_random_per_sample_and_seeded(name):
    images = augment(name)[0]
    assert len(images.unique(dim=0)) > 1
    assert th.equal(images, augment(name)[0]) and not th.equal(images, augment(name, seed=1)[0])


@given(st.lists(st.sampled_from(AUGMENTATIONS), min_size=1), st.integers(0, 99))
def test_stacked_frames_and_sequences_change_alike(names, seed):
    th.manual_seed(seed)
    augmentation = Augmentation([*names, "flip"], spaces.Box(0, 255, (6, 64, 64), np.uint8))
    images, flipped = augmentation(FRAME.repeat(2 * 3, 2, 1, 1), n_sequences=2)
    frames = images.view(2, 6, 3, 64, 64)
    th.testing.assert_close(frames, frames[:, :1].expand_as(frames), atol=1e-3, rtol=0)
    assert flipped.view(2, 3).float().std(dim=1).max() == 0
    assert 0 <= images.min() <= images.max() <= 255.001


@pytest.mark.parametrize("gray_p", [0, 0.3, 1])
def test_gray_probability_and_weights(gray_p):
    images = augment("gray", 400, gray_p=gray_p)[0]
    luma = 0.299 * FRAME[0] + 0.587 * FRAME[1] + 0.114 * FRAME[2]
    assert ((images - luma).abs().amax(dim=(1, 2, 3)) < 1e-3).float().mean() == pytest.approx(gray_p, abs=0.07)


def test_cutout_boxes_are_7_to_22_pixels():
    boxes = (augment("cutout", 400)[0] == 0).all(dim=1)
    assert set(boxes.any(dim=1).sum(dim=1).tolist()) == set(boxes.any(dim=2).sum(dim=1).tolist()) == set(range(7, 23))


def test_crop_shifts_by_up_to_4_pixels():
    for image in augment("crop", 8)[0]:
        shifts = [
            (y, x)
            for y in range(9)
            for x in range(9)
            if th.equal(image[:, 4:60, 4:60], FRAME[:, y : y + 56, x : x + 56].float())
        ]
        assert len(shifts) == 1


def test_wide_crop_shifts_by_up_to_12_pixels():
    columns = th.arange(64).expand(300, 3, 64, 64)
    shifted = Augmentation("wide_crop", spaces.Box(0, 255, (3, 64, 64), np.uint8))(columns, 300)[0]
    assert (shifted[:, 0, 0, 32] - 32).abs().max() == 12


def test_color_jitter_turns_hues_as_far_as_the_code_of_drac():
    th.manual_seed(0)
    reddish = th.tensor([140, 120, 120]).view(1, 3, 1, 1).expand(500, 3, 8, 8)
    colours = Augmentation("color_jitter", spaces.Box(0, 255, (3, 8, 8), np.uint8))(reddish, 500)[0][:, :, 0, 0]
    turns = th.cosine_similarity(colours - colours.mean(dim=1, keepdim=True), th.tensor([[2.0, -1, -1]])).clamp(-1, 1).acos()
    assert 125 < turns.rad2deg().max() < 127.6


@pytest.mark.parametrize(("game", "swapped"), [("fruitbot", [2, 1, 0]), ("coinrun", [0, 1, 2])])
def test_flip_swaps_left_and_right_in_symmetric_games(game, swapped):
    model = make_model(env=VecActionSubset(make_procgen_vec_env(game, 2), [1, 4, 7]), augmentation="flip").learn(16)
    batch = model._samples.whole()
    seen = model.policy.training_view(batch)
    flipped = (seen.observations != batch.observations).flatten(1).any(dim=1)
    assert 0 < flipped.sum() < 16
    assert th.equal(seen.observations[flipped], batch.observations[flipped].flip(-1).float())
    assert th.equal(seen.actions, th.where(flipped, th.tensor(swapped)[batch.actions], batch.actions))


@pytest.mark.parametrize("algorithm", [PPO, RecurrentPPO])
@pytest.mark.slow
def test_rad_and_drac_change_training_and_nothing_else(algorithm):
    options = [{}, {"augmentation": "flip+gray"}, {"augmentation": "flip+gray", "drac_coef": 1.0}]
    models = [make_model(algorithm, **option) for option in options]
    frames = make_procgen_vec_env(n_envs=8, seed=0).reset()
    trained, actions = [], []
    for model in models:
        model.set_random_seed(0)
        actions.append(model.predict(frames)[0].tolist())
        trained.append(weights(model.learn(16).policy))
    assert actions[0] == actions[1] == actions[2]
    assert np.array_equal(models[0].rollout_buffer.log_probs, models[1].rollout_buffer.log_probs)
    assert len(th.stack(trained).unique(dim=0)) == 3
    assert models[2].logger.name_to_value["train/drac_loss"] > 0


@pytest.mark.parametrize(
    ("names", "shape", "message"),
    [("grey", (3, 8, 8), "Did you mean 'gray'"), ("gray", (4, 8, 8), "RGB"), ("rotate", (3, 8, 9), "square")],
)
def test_unsuitable_augmentation_is_refused(names, shape, message):
    with pytest.raises(ValueError, match=message):
        Augmentation(names, spaces.Box(0, 255, shape, np.uint8))
