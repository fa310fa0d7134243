import itertools

import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st

from sb3_fruitbot import ReplayStore, VecTimedActions, make_procgen_vec_env
from sb3_fruitbot.planner.events import CRASH, EVENTS, FINISH, read_events
from sb3_fruitbot.planner.examples import Examples
from sb3_fruitbot.planner.lattice import Lattice
from sb3_fruitbot.planner.model import EventModel
from sb3_fruitbot.planner.search import move_values

MOVES = [[1, 3], [1, 2], [1, 1], [4, 0], [7, 1], [7, 2], [7, 3]]


@pytest.mark.parametrize(
    "reward, done, expected",
    [
        (0, False, set()),
        (2, False, {"fruit"}),
        (-8, False, {"other_food"}),
        (-3, False, {"fruit", "other_food"}),
        (0, True, {"crash"}),
        (1, True, {"crash", "fruit"}),
        (-8, True, {"crash", "other_food"}),
        (20, True, {"finish"}),
        (16, True, {"finish", "other_food"}),
        (11, True, {"finish", "missed_present", "fruit"}),
        (6, True, {"finish", "missed_present", "other_food"}),
    ],
)
def test_events_are_read_from_rewards(reward, done, expected):
    events = read_events(th.tensor(float(reward)), th.tensor(done))
    assert {name for name, happened in zip(EVENTS, events, strict=True) if happened} == expected


@given(st.integers(0, 1000))
def test_the_search_finds_the_best_of_all_routes(seed):
    generator = th.Generator().manual_seed(seed)
    chances, rewards = th.rand(1, 3, 4, len(EVENTS), 3, generator=generator), th.randn(len(EVENTS), generator=generator)

    def route_value(column, moves):
        total, weight = 0, 1
        for row, move in enumerate(moves):
            chance = chances[0, row, column, :, move]
            total += weight * float(chance @ rewards)
            weight *= 0.9 * float((1 - chance[CRASH]) * (1 - chance[FINISH]))
            column = min(max(column + move - 1, 0), 3)
        return total

    later_moves = list(itertools.product(range(3), repeat=2))
    best = [[max(route_value(column, (move, *later)) for later in later_moves) for move in range(3)] for column in range(4)]
    np.testing.assert_allclose(move_values(chances, rewards, 0.9)[0][0], best, atol=1e-5)


@pytest.mark.parametrize("mode", ["easy", "hard"])
def test_the_robot_goes_where_the_lattice_says(mode):
    env = VecTimedActions(make_procgen_vec_env(n_envs=32, distribution_mode=mode, seed=0), 4, MOVES)
    lattice, moves = Lattice(mode), th.randint(7, (32, 4), generator=th.Generator().manual_seed(0))
    # The robot comes to rest in the third move, before the first wall.
    moves[:, 2] = 3
    places, own = lattice.columns(th.as_tensor(env.reset()))
    columns, on_lattice = lattice.follow(places, own, moves - 3)
    for step in range(3):
        frames = env.step(moves[:, step].numpy())[0]
    later_places, later_own = lattice.columns(th.as_tensor(frames))
    errors = (places.gather(1, columns[:, 3:]) - later_places.gather(1, later_own[:, None]))[on_lattice[:, 3]]
    assert len(errors) > 24 and errors.abs().max() < 1.5 and (columns[:, 3] != own).sum() > 16


@pytest.mark.parametrize("mode, n_moves", [("easy", 7), ("hard", 9)])
def test_training_sees_the_logits_that_the_search_does(mode, n_moves):
    th.manual_seed(0)
    model = EventModel(Lattice(mode), n_moves)
    for parameter in model.parameters():
        th.nn.init.normal_(parameter, std=0.1)
    frames = th.as_tensor(make_procgen_vec_env(n_envs=8, distribution_mode=mode, seed=0).reset())
    moves = th.randint(n_moves, (8, model.lattice.n_rows))
    columns, _ = model.lattice.follow(*model.lattice.columns(frames), moves - n_moves // 2)
    expected = model(frames)[0][th.arange(8)[:, None], th.arange(model.lattice.n_rows), columns, :, moves]
    th.testing.assert_close(model.along_route(frames, moves)[0], expected, atol=1e-4, rtol=1e-4)


def rollout(dones, first_frame=0):
    dones = th.tensor([dones]).bool()
    steps = th.arange(dones.numel())[None]
    return Examples.from_rollout(steps + first_frame, steps, read_events(th.zeros(dones.shape), dones), dones, length=3)


def test_an_example_ends_with_its_episode_or_the_rollout():
    examples = rollout([0, 1, 0, 0, 0])
    known_moves = [moves[is_known].tolist() for moves, is_known in zip(examples.moves, examples.is_known, strict=True)]
    assert known_moves == [[0, 1], [1], [2, 3, 4], [3, 4], [4]]


def test_the_memory_holds_the_latest_frames_before_crashes():
    memory, batch = ReplayStore(4, sample_type=Examples), rollout([0] * 100, first_frame=100)
    memory.add(batch.before_crashes())
    assert len(memory) == 0
    memory.add(rollout([0, 0, 0, 0, 1, 0]).before_crashes())
    memory.add(rollout([0, 1, 0], first_frame=10).before_crashes())
    th.manual_seed(0)
    frames = batch.starting_with(memory.sample(90)).frames.tolist()
    assert set(frames[:90]) == {3, 4, 10, 11} and frames[90:] == list(range(190, 200))


@pytest.mark.parametrize("mode", ["easy", "hard"])
def test_cells_cut_from_bytes_are_those_cut_from_floats(mode):
    pixels = th.randint(256, (8, 3, 64, 64), dtype=th.uint8, generator=th.Generator().manual_seed(0)).permute(0, 2, 3, 1)
    lattice = Lattice(mode)
    places = lattice.columns(pixels)[0]
    assert th.equal(lattice.cells(pixels, places)[0].float(), lattice.cells(pixels.float(), places)[0])
