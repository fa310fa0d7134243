import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3 import PPO

from sb3_fruitbot import ColumnCNN, ImpalaCNN, MotionCNN, NatureCNN, PlayerCenteredCNN, RobotCenteredCNN, make_procgen_vec_env
from sb3_fruitbot.benchmark import PlainImpalaCNN
from sb3_fruitbot.common.lookup import resolve
from sb3_fruitbot.networks import EXTRACTORS
from tests.helpers import weights


def image_space(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize("extractor", [ImpalaCNN, MotionCNN, ColumnCNN, RobotCenteredCNN, NatureCNN])
def test_trains_inside_a_stock_policy(extractor):
    env = make_procgen_vec_env(n_envs=2)
    model = PPO("CnnPolicy", env, n_steps=4, batch_size=8, n_epochs=1, policy_kwargs={"features_extractor_class": extractor})
    before = [parameter.clone() for parameter in model.policy.features_extractor.parameters()]
    model.learn(8)
    assert not any(map(th.equal, before, model.policy.features_extractor.parameters()))


@pytest.mark.parametrize("extractor", [ImpalaCNN, MotionCNN, PlayerCenteredCNN, ColumnCNN])
@pytest.mark.parametrize("shape", [(12, 64, 64), (1, 84, 84), (3, 7, 7), (4, 30, 51)])
def test_takes_any_image(extractor, shape):
    assert extractor(image_space(*shape), features_dim=24)(th.rand(2, *shape)).shape == (2, 24)


@pytest.mark.parametrize("extractor", [ImpalaCNN, MotionCNN, PlayerCenteredCNN, ColumnCNN, RobotCenteredCNN])
@pytest.mark.parametrize(
    "space",
    [image_space(64, 64, 3), spaces.Box(0, 1, (3, 64, 64)), spaces.Box(0, 1, (4,)), spaces.Dict(a=image_space(3, 64, 64))],
)
def test_names_the_shape_that_it_needs(extractor, space):
    with pytest.raises(ValueError, match=r"\(channels, height, width\)"):
        extractor(space)


def test_impala_equals_the_plain_network():
    ours, plain = ImpalaCNN(image_space(3, 64, 64)), PlainImpalaCNN(image_space(3, 64, 64))
    th.nn.utils.vector_to_parameters(weights(plain), ours.parameters())
    images = th.rand(3, 3, 64, 64)
    th.testing.assert_close(ours(images), plain(images))


@pytest.mark.parametrize(("n_frames", "n_colours"), [(1, 3), (2, 3), (3, 3), (4, 1)])
def test_motion_patches_read_the_newest_frame_and_the_differences_from_it(n_frames, n_colours):
    layer = MotionCNN(image_space(n_frames * n_colours, 16, 16)).cnn[0]
    images = th.randint(256, (2, n_frames * n_colours, 16, 16), dtype=th.uint8)
    *older, newest = ((images - images[:, :, ::8].float().mean(dim=(2, 3), keepdim=True)) / 32).split(n_colours, dim=1)
    expected = th.conv2d(th.cat([*(frame - newest for frame in older), newest], dim=1), layer.weight, layer.bias, 4)
    floats = (images / 255).contiguous(memory_format=th.channels_last)
    for given in (images, floats):
        th.testing.assert_close(layer(given), expected, atol=1e-4, rtol=0)
    assert th.equal(floats, images / 255)


def test_global_pooling_makes_the_size_independent_of_the_image():
    small, large = (ImpalaCNN(image_space(3, side, side), global_pool=True) for side in (32, 96))
    assert len(weights(small)) == len(weights(large))
    assert large(th.rand(1, 3, 96, 96)).shape == (1, 256)


def test_policy_initialisation_is_orthogonal_unless_turned_off():
    def is_orthogonal(ortho_init):
        model = PPO("ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=64, policy_kwargs={"ortho_init": ortho_init})
        matrix = model.policy.features_extractor.linear.weight
        return th.allclose(matrix @ matrix.T, 2 * th.eye(256), atol=1e-3)

    assert is_orthogonal(True) and not is_orthogonal(False)


@pytest.mark.parametrize("mode", ["easy", "hard"])
def test_robot_is_found_as_it_crosses_the_screen(mode):
    network = RobotCenteredCNN(image_space(3, 64, 64))
    for key, direction in ((1, -1), (7, 1)):
        env = make_procgen_vec_env(n_envs=8, distribution_mode=mode, seed=0)
        frames = [env.reset(), *(env.step(np.full(8, key))[0] for _ in range(12))]
        places = th.stack([network.locate_robot(th.tensor(batch)) for batch in frames])
        moves = direction * places.diff(dim=0)
        assert moves.min() >= 0 and moves.max() <= 6 and moves.sum(dim=0).max() > 20


def test_robot_centered_network_sees_the_same_wherever_the_scene_is():
    network = RobotCenteredCNN(image_space(3, 64, 64), window=(48, 32))
    frames = th.full((3, 3, 64, 64), 60, dtype=th.uint8)
    for frame, robot, fruit in zip(frames, (20, 37, 37), (25, 42, 30), strict=True):
        frame[:, 58:61, robot : robot + 2] = th.tensor([164, 180, 198]).view(3, 1, 1)
        frame[0, 40:44, fruit : fruit + 4] = 255
    features = network(frames)
    th.testing.assert_close(features[0], features[1])
    th.testing.assert_close(network(frames / 255), features, atol=1e-4, rtol=0)
    assert not th.allclose(features[1], features[2], atol=1e-2)


def test_extractors_resolve_by_name_and_path():
    assert {resolve("extractor", name, EXTRACTORS) for name in ("impala_cnn", "ImpalaCNN", "sb3_fruitbot.ImpalaCNN")} == {
        ImpalaCNN
    }
    with pytest.raises(ValueError, match=r"'impla'.*impala_cnn, nature_cnn"):
        resolve("extractor", "impla", EXTRACTORS)


@pytest.mark.parametrize("window", [(48, 64), (4, 4), (64, 128)])
@pytest.mark.parametrize("n_frames", [1, 2])
def test_the_window_cut_from_bytes_is_the_one_cut_from_floats(window, n_frames):
    network = RobotCenteredCNN(spaces.Box(0, 255, (3 * n_frames, 64, 64), np.uint8), window)
    pixels = th.randint(256, (4, 64, 64, 3 * n_frames), dtype=th.uint8, generator=th.Generator().manual_seed(0))
    for places in map(th.tensor, ([0, 63, 17, 0], [63, 1, 40, 63])):
        assert th.equal(network._patches(pixels, places), network._patches(pixels.float(), places))
