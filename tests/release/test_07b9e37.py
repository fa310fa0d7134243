"""What users stored with the release 07b9e37 keeps working. Never change these tests to make them pass."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch as th

from sb3_fruitbot import evaluate, load, read_runs, train
from tests.helpers import run_cli, weights

STORED = Path(__file__).parents[1] / "data" / "07b9e37"
#: It needs a module of the user's, and was not trained on this machine.
WITH_OWN_CODE = "own_parts"
OUTPUTS = json.loads((STORED / "outputs.json").read_text())
STOPPED = ("ppg", "level_replay")


@pytest.fixture(autouse=True)
def copy_of_the_runs(in_tmp_path):
    shutil.copytree(STORED / "runs", "runs")


def settings_in(folder):
    return json.loads(Path(folder, "run.json").read_text())["hyperparams"]


@pytest.mark.filterwarnings("error:Could not deserialize")
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_stored_model_plays_the_same_episodes(name):
    result = evaluate(
        f"runs/{name}", start_level=10**9, num_levels=2, device="cpu", trust_code=name == WITH_OWN_CODE
    ).to_dict()
    stored = OUTPUTS[name]["evaluation"]
    assert result.keys() >= stored.keys()
    for key in ("episodes", "game", "label", "mean_return", "train_frames", "deterministic"):
        assert result[key] == stored[key], key


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_stored_run_goes_on_training(name):
    shutil.copy("runs/own_parts/code/released_parts.py", ".")
    before, game = load(f"runs/{name}", device="cpu", trust_code=name == WITH_OWN_CODE)[0], OUTPUTS[name]["call"]["env"]
    budget = {} if name in STOPPED else {"overrides": {"n_timesteps": 128}}
    after = train(game, resume=f"runs/{name}", trust_code=name == WITH_OWN_CODE, verbose=0, **budget).model
    assert after.num_timesteps == (256 if name in STOPPED else 384)
    assert isinstance(after, type(before))
    assert not th.equal(weights(after.policy), weights(before.policy))


@pytest.mark.parametrize("name", STOPPED)
def test_the_same_call_finishes_a_stopped_run_with_its_settings(name):
    run = train(**OUTPUTS[name]["call"], verbose=0)
    assert run.model.num_timesteps == 256
    assert settings_in(run.folder) == settings_in(STORED / "runs" / name)


@pytest.mark.parametrize("name", ["general", "own_parts"])
def test_the_stored_settings_train_to_the_same_weights(name):
    stored = weights(load(f"runs/{name}", device="cpu", trust_code=name == WITH_OWN_CODE)[0].policy)
    entry = settings_in(f"runs/{name}")
    # Left at auto, the precision would depend on this machine.
    entry["policy_kwargs"]["mixed_precision"] = False
    shutil.copy("runs/own_parts/code/released_parts.py", ".")
    trained = train(OUTPUTS[name]["call"]["env"], preset=entry, seed=1, device="cpu", verbose=0).model.policy
    # Processors round differently. Training moves the weights by a hundred times this.
    assert (weights(trained) - stored).norm() < 1e-3 * stored.norm()


def test_a_fine_tuned_model_still_knows_its_earlier_levels():
    assert evaluate("runs/fine_tuned", on_game="bigfish", levels=[3]).scores[-1].label != "unseen"
    assert evaluate("runs/fine_tuned", levels=[203]).scores[-1].label != "unseen"


def test_the_stored_runs_are_read():
    assert set(read_runs("runs")["game"]) == {"fruitbot", "bigfish", "maze"}


@pytest.mark.slow
def test_a_half_finished_sweep_goes_on_with_its_settings(capsys):
    shutil.copytree(STORED / "sweep", "sweep")
    command = ("sweep", STORED / "sweep.yml", "-o", "sweep")
    run_cli(*command, "--dry-run")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "started", "new", "new"]
    run_cli(*command)
    assert pd.read_csv("sweep/report_runs.csv")["game frames"].tolist() == [2560] * 4
    for variant in ("fast", "short"):
        for seed in (1, 2):
            assert settings_in(f"sweep/{variant}/seed{seed}") == settings_in(STORED / "sweep" / variant / "seed1")
