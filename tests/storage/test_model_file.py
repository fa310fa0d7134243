"""Every command opens a model in one way."""

import shutil
import sys
from pathlib import Path

import pytest

import sb3_fruitbot
from sb3_fruitbot.storage.finding import find_model
from sb3_fruitbot.storage.shipped import SHIPPED_MODELS
from tests.helpers import need, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
#: An audit hook cannot be removed, so there is one, which notes files while this has a list.
_opened = []
sys.addaudithook(lambda event, arguments: event == "open" and _opened and _opened[-1].append(str(arguments[0])))
SHORT = {"overrides": {"n_timesteps": 64, "evaluation": {"every": 0, "test_episodes": 1}}, "verbose": 0}
USES = {
    "load": lambda: sb3_fruitbot.load("theirs.zip"),
    "evaluate": lambda: run_cli("evaluate", "theirs.zip", "--num-levels", 1),
    "compare": lambda: sb3_fruitbot.compare("theirs.zip", "pretrained-ppo", num_levels=1),
    "record": lambda: sb3_fruitbot.record("theirs.zip"),
    "collect": lambda: need("minari") or sb3_fruitbot.collect("theirs.zip", episodes=1, num_levels=1),
    "resume": lambda: sb3_fruitbot.train(resume="theirs.zip", **SHORT),
    "fine-tune": lambda: sb3_fruitbot.train(fine_tune="theirs.zip", **SHORT),
}


@pytest.mark.parametrize("use", USES)
def test_a_models_file_is_read_once(use, tiny_run, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("datasets").resolve()))
    shutil.copy(tiny_run / "fruitbot.zip", "theirs.zip")
    _opened.append(files := [])
    try:
        USES[use]()
    finally:
        _opened.clear()
    assert sum(file.endswith("theirs.zip") for file in files) == 1


@pytest.mark.parametrize("name", ["pretrained", "pretrained-ppo", "pretrained-maze"])
def test_the_users_own_model_comes_before_a_shipped_one(name):
    Path(name).mkdir()
    assert find_model(name) == SHIPPED_MODELS[name]
    Path(f"{name}.zip").touch()
    assert find_model(name) == Path(f"{name}.zip")


def test_a_mistyped_option_is_named():
    with pytest.raises(ValueError, match=r"Unknown option 'devise'\. Did you mean 'device'"):
        sb3_fruitbot.evaluate("pretrained", devise="cpu")
