"""The general recipe's network, part by part."""

import numpy as np
import pytest
import torch as th
from gymnasium import spaces

from sb3_fruitbot import PlayerCenteredCNN
from sb3_fruitbot.networks.context import QueryBlock
from sb3_fruitbot.networks.surroundings import DIRECTIONS, OffsetTable, Steering, Window


def image_space(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize("grid", [(16, 16), (5, 9), (1, 1)])
def test_the_window_is_the_square_around_the_cell_with_zeros_outside(grid):
    n_cells = grid[0] * grid[1]
    images = th.rand(n_cells, *grid, 2, generator=th.Generator().manual_seed(0))
    windows = Window(grid, 3)(images.flatten(1, 2), th.arange(n_cells))
    padded = th.nn.functional.pad(images, (0, 0, 1, 1, 1, 1))
    for cell, (row, column) in enumerate(np.ndindex(grid)):
        assert th.equal(windows[cell], padded[cell, row : row + 3, column : column + 3].flatten())


@pytest.mark.parametrize(("grid", "pool_side", "shift"), [((16, 16), 3, 0), ((7, 4), 3, 0), ((6, 4), 2, 0.5)])
def test_offsets_are_counted_from_the_players_cell_to_each_pools_centre(grid, pool_side, shift):
    places = np.array(list(np.ndindex(grid)))
    offsets = OffsetTable(grid, lambda rows, columns: [rows, columns], pool_side)(th.arange(len(places)))
    targets = places[(places % 2 == 0).all(axis=1)] + shift
    assert offsets.tolist() == (targets[None] - places[:, None]).tolist()


def test_turning_the_scene_turns_the_pulls():
    th.manual_seed(0)
    grid, window, steering = (9, 9), Window((9, 9), 3), Steering(2, (9, 9), 3, 8)
    th.nn.init.normal_(steering.pull.weight)
    scene, player = th.rand(*grid, 2), th.zeros(grid)
    player[2, 5] = 1

    def pulls(turns):
        turned, cell = scene.rot90(turns), player.rot90(turns).argmax()[None]
        return steering(turned[::2, ::2].reshape(1, -1, 2), cell, window(turned.reshape(1, -1, 2), cell))[1][0]

    assert pulls(0).std() > 0.01
    for turns in range(1, len(DIRECTIONS)):
        th.testing.assert_close(pulls(turns), pulls(0).roll(turns))


@pytest.mark.parametrize("direction", range(len(DIRECTIONS)))
def test_a_far_thing_is_seen_most_in_its_own_direction(direction):
    steering, scene = Steering(1, (17, 17), 3, 1), th.zeros(9, 9)
    th.nn.init.ones_(steering.look.weight)
    th.nn.init.ones_(steering.pull.weight)
    th.nn.init.zeros_(steering.look.bias)
    down, right = DIRECTIONS[direction]
    scene[4 + 3 * down, 4 + 3 * right] = 1
    _, pulls = steering(scene.view(1, -1, 1), th.tensor([8 * 17 + 8]), th.zeros(1, 9))
    assert pulls.argmax() == direction and pulls.max() > 0


def test_the_query_learns_which_cells_match_the_one_in_the_corner():
    th.manual_seed(0)
    network = th.nn.Sequential(QueryBlock(8, 6), th.nn.Linear(8, 1))
    optimizer = th.optim.Adam(network.parameters(), 0.02)
    for _ in range(200):
        kinds = th.randint(3, (64, 6))
        logits, matches = network(th.eye(8)[kinds])[:, 1:, 0], kinds[:, 1:] == kinds[:, :1]
        optimizer.zero_grad()
        th.nn.functional.binary_cross_entropy_with_logits(logits, matches.float()).backward()
        optimizer.step()
    assert ((logits > 0) == matches).float().mean() > 0.98


@pytest.mark.parametrize("switch", ["steering", "query"])
def test_a_part_that_is_switched_off_is_gone_and_the_output_keeps_its_size(switch):
    whole, without = (PlayerCenteredCNN(image_space(6, 64, 64), **{switch: is_on}) for is_on in (True, False))
    assert [any(name.startswith(switch) for name in network.state_dict()) for network in (whole, without)] == [True, False]
    assert without(th.rand(2, 6, 64, 64)).shape == (2, 256)


def test_no_view_drowns_the_others_however_large_its_values_grow():
    th.manual_seed(0)
    network, images = PlayerCenteredCNN(image_space(6, 64, 64)), th.rand(2, 6, 64, 64)
    before = network(images)
    for parameter in network.near.parameters():
        parameter.data *= 100
    th.testing.assert_close(network(images), before, atol=0.01, rtol=0)


def test_with_nothing_to_see_the_player_is_taken_to_be_in_the_centre():
    network = PlayerCenteredCNN(image_space(3, 64, 128))
    th.nn.init.zeros_(network.locator.score.weight)
    assert (network.locate(th.rand(1, 3, 64, 128)) - 0.5).abs().max() < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"features_dim": 4}, "features_dim"), ({"depths": []}, "depths must list"), ({"centre_bonus": -1}, "centre_bonus")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        PlayerCenteredCNN(image_space(6, 64, 64), **options)
