import itertools

from hypothesis import given
from hypothesis import strategies as st

from sb3_fruitbot.tasks.levels import ALL_LEVELS, LevelSplit, overlap

bounds = st.sampled_from([0, 200, 10**9, ALL_LEVELS.stop - 1500]).flatmap(lambda near: st.integers(near, near + 1500))
ranges = st.lists(bounds, min_size=2, max_size=2, unique=True).map(lambda pair: range(*sorted(pair)))


def test_usual_split():
    assert LevelSplit.around(range(200)) == LevelSplit(range(200), range(10**9, 10**9 + 1000), range(200, 1200))
    assert LevelSplit.around(range(500)).test == range(500, 1500)


def test_nothing_is_held_out_from_all_levels():
    assert LevelSplit.around(ALL_LEVELS) == LevelSplit(ALL_LEVELS, None, None)


@given(ranges, ranges)
def test_held_out_levels_touch_nothing_else(train, earlier):
    split = LevelSplit.around(train, earlier)
    held_out = [levels for levels in (split.test, split.validation) if levels]
    for first, second in [*itertools.product(held_out, [train, earlier]), *itertools.combinations(held_out, 2)]:
        assert not overlap(first, second)
    assert all(len(levels) == 1000 and levels.stop <= ALL_LEVELS.stop for levels in held_out)
    assert len(held_out) == 2 or len(train) + len(earlier) > 10**9
