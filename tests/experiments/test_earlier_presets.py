import json
from pathlib import Path

import pytest
import yaml

from sb3_fruitbot import train
from sb3_fruitbot.experiments.choosing import choose_spec
from sb3_fruitbot.experiments.presets import earlier_presets
from tests.helpers import TINY_SIZES, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STORED = Path(__file__).parents[1] / "data/format1/runs"


@pytest.mark.parametrize(
    ("run", "preset", "key"),
    [("general", "general", "callback"), ("checkpoint", "paper", "callback"), ("planner", "best", "policy_kwargs")],
)
def test_they_are_those_of_the_stored_release(run, preset, key):
    stored = json.loads((STORED / run / "run.json").read_text())
    with earlier_presets():
        earlier = choose_spec(stored["game"], preset).hyperparams
    today = choose_spec(stored["game"], preset).hyperparams
    keys = ("normalize", "gamma", "vec_env_wrapper", key)
    assert [*map(earlier.get, keys)] == [*map(stored["hyperparams"].get, keys)] != [*map(today.get, keys)]


@pytest.mark.parametrize("game", ["breakout-icm", "breakout-tv-icm"])
def test_breakout_keeps_its_nature_network(game):
    with earlier_presets():
        earlier = choose_spec(game, None).entry.policy_kwargs
    assert earlier == {"features_extractor_class": "nature_cnn"} != choose_spec(game, None).entry.policy_kwargs


def test_a_sweep_and_a_call_go_on_as_they_began(capsys):
    Path("mine.yml").write_text(yaml.safe_dump({"env": "bigfish", "frames": 256, "seeds": [1, 2], "set": TINY_SIZES}))
    call = {"frames": 256, "seed": 1, "overrides": TINY_SIZES, "folder": "logs/mine/base/seed1", "verbose": 0}
    train("bigfish", preset="columns", **call)
    with pytest.warns(UserWarning, match="earlier release's preset"):
        run_cli("sweep", "mine.yml", "--dry-run")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "new"]
    with pytest.warns(UserWarning, match="earlier release's preset"):
        assert train("bigfish", **call).spec.entry.policy_kwargs["features_extractor_class"] == "column_cnn"
    with pytest.raises(ValueError, match="holds another run"):
        train("bigfish", **call | {"seed": 2})
