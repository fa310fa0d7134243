"""A network that is too large is refused in one line, before any of its layers is made."""

import numpy as np
import pytest
from gymnasium import spaces
from torch import nn

from sb3_fruitbot.networks import EXTRACTORS, sizes
from sb3_fruitbot.networks.curiosity import CuriosityModel
from tests.helpers import run_cli

FRAMES = spaces.Box(0, 255, (3, 64, 64), np.uint8)
STAGED = {"depths": [200, 300], "n_blocks": 2, "patch": 8, "features_dim": 2000}
#: Every size of each network, at a value at which its layers count.
SIZES = {
    "impala_cnn": {"depths": [100, 200], "features_dim": 100},
    "motion_cnn": STAGED,
    "player_centered_cnn": STAGED,
    "column_cnn": {"channels": 200, "column_dim": 200, "features_dim": 1000},
    "robot_centered_cnn": {"window": [48, 64], "patch_dims": [1000, 300], "column_dim": 100, "features_dim": 500},
    "mlp": {"layers": [100, 4000, 200]},
}


@pytest.fixture
def no_layers(monkeypatch):
    for layer in (nn.Linear, nn.Conv2d):
        monkeypatch.setattr(layer, "__init__", lambda *_, **__: pytest.fail("A layer was made"))


@pytest.mark.parametrize(("network", "size"), [(network, size) for network in SIZES for size in SIZES[network]])
@pytest.mark.parametrize("wrong", [10**9, 10**400, -1, 0.5, "wide"], ids=lambda wrong: str(wrong)[:12])
def test_each_size_has_a_limit(network, size, wrong, no_layers):
    value = [wrong, wrong] if isinstance(SIZES[network][size], list) else wrong
    with pytest.raises(ValueError, match=rf"{size}.* must be a whole number from \d+ to \d+"):
        EXTRACTORS[network](FRAMES, **{size: value})


@pytest.mark.parametrize("network", SIZES)
def test_the_limit_on_weights_is_on_their_real_number(network, monkeypatch, request):
    count = sum(weight.numel() for weight in EXTRACTORS[network](FRAMES, **SIZES[network]).parameters())
    monkeypatch.setattr(sizes, "MAX_WEIGHTS", count)
    EXTRACTORS[network](FRAMES, **SIZES[network])
    monkeypatch.setattr(sizes, "MAX_WEIGHTS", 0.95 * count)
    request.getfixturevalue("no_layers")
    with pytest.raises(ValueError, match="million weights, and the limit is"):
        EXTRACTORS[network](FRAMES, **SIZES[network])


def test_lists_of_layers_have_a_limit(no_layers):
    with pytest.raises(ValueError, match="layers can list 100 sizes at most"):
        CuriosityModel(spaces.Box(0, 1, (4,)), spaces.Discrete(2), [1] * 101)


def test_training_refuses_a_billion_features_in_one_line(in_tmp_path):
    with pytest.raises(SystemExit, match="features_dim must be a whole number from 5 to 65536, not 1000000000"):
        run_cli("train", "maze", "--set", "policy_kwargs.features_extractor_kwargs.features_dim=1000000000")
