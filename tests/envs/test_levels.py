import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3_fruitbot import evaluate, train
from sb3_fruitbot.envs.levels import N_LEVELS, Levels, Split
from tests.helpers import TINY_SIZES

MAZE = Levels("maze", "easy", 0, 200)
starts = st.one_of(st.integers(0, 3000), st.integers(10**9 - 2000, 10**9 + 2000), st.integers(0, N_LEVELS - 1))
ranges = st.builds(lambda start, count: MAZE.at(start, min(count, N_LEVELS - start)), starts, st.integers(1, N_LEVELS))


def test_the_usual_split():
    assert Split.around(MAZE, [MAZE]) == Split(MAZE, MAZE.at(10**9, 1000), MAZE.at(200, 1000))


def test_training_on_all_levels_leaves_only_fresh_ones():
    everything = MAZE.at(0, N_LEVELS)
    assert Split.around(MAZE, [everything]) == Split(everything, MAZE.at(10**9, 1000), MAZE.at(200, 1000), is_fresh=True)


def test_training_on_all_later_levels_holds_out_the_earlier_ones():
    later = MAZE.at(5000, N_LEVELS - 5000)
    assert Split.around(MAZE, [later]) == Split(later, MAZE.at(1200, 1000), MAZE.at(200, 1000), is_fresh=False)


def test_only_levels_of_the_same_or_an_unknown_game_count_as_seen():
    others = [Levels("heist", "easy", 0, 500), Levels("maze", "hard", 0, 500)]
    assert Split.around(MAZE, others) == Split(None, MAZE.at(10**9, 1000), MAZE.at(200, 1000))
    assert Split.around(MAZE, [Levels(None, None, 0, 500)]).test == MAZE.at(500, 1000)


@given(st.lists(ranges, min_size=1, max_size=3))
def test_held_out_levels_are_never_trained_on(seen):
    split = Split.around(MAZE, seen)
    held_out = [levels for levels in (split.validation, split.test) if levels]
    limited = [levels for levels in seen if not (split.is_fresh and levels.is_unlimited)]
    for index, levels in enumerate(held_out):
        assert len(levels) == 1000 and levels.start >= 0 and levels.stop <= N_LEVELS
        assert not any(levels.overlap(other) for other in [*limited, *held_out[:index]])


def test_levels_are_a_sequence_whose_slices_keep_their_game():
    assert (MAZE[3], MAZE[-1], list(MAZE[5:8]), MAZE[150:999]) == (3, 199, [5, 6, 7], Levels("maze", "easy", 150, 200))
    with pytest.raises(ValueError, match="no gaps"):
        MAZE[::2]


def test_the_levels_of_a_game_that_is_played_in_turn_are_not_called_unseen(in_tmp_path):
    entry = TINY_SIZES | {"policy": "CnnPolicy", "n_timesteps": 64}
    entry["env_wrapper"] = {"sb3_fruitbot.StageRotation": {"other_stages": ["heist"]}}
    run = train("maze", preset=entry, verbose=0)
    labels = [evaluate(run, on_game=game, levels=[3]).scores[-1].label for game in ("heist", "miner")]
    assert labels == ["requested", "unseen"]
