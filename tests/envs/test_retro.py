import gymnasium as gym
import numpy as np
import psutil
import pytest

from tests.helpers import need

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def retro():
    need("stable_retro")


def test_games_side_by_side_each_play_as_the_emulator_alone_does():
    import stable_retro

    before = psutil.Process().children()
    pads = np.random.default_rng(0).integers(2, size=(400, 12))
    with stable_retro.make("Airstriker-Genesis-v0", render_mode=None) as alone, gym.make("retro") as ours:
        with gym.make("retro") as other:
            for env in (alone, ours, other):
                env.reset()
            for pad in pads:
                expected, played, idle = alone.step(pad), ours.step(pad), other.step(0 * pad)
                assert (expected[0] == played[0]).all() and expected[1:] == played[1:]
        assert (idle[0] != played[0]).any()
    assert psutil.Process().children() == before


def test_a_missing_rom_is_named():
    with pytest.raises(ValueError, match="SonicTheHedgehog-Genesis-v0"):
        gym.make("retro", game="SonicTheHedgehog-Genesis-v0", state="GreenHillZone.Act1", scenario="contest")
