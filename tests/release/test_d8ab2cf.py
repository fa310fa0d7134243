"""What users stored with the release d8ab2cf keeps working. Never change these tests to make them pass."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3 import PPO

import sb3_fruitbot
from sb3_fruitbot import evaluate, load, read_runs, train
from tests.helpers import need, run_cli, weights
from tests.release.freeze_d8ab2cf import STOPPED, calls

STORED = Path(__file__).parents[1] / "data" / "d8ab2cf"
OUTPUTS = json.loads((STORED / "outputs.json").read_text())
#: These need modules of the user's, and were not trained on this machine.
WITH_OWN_CODE = ("replay", "own_env")
MODULES = json.loads((STORED / "modules.json").read_text())

pytestmark = pytest.mark.filterwarnings("error:Could not deserialize")


@pytest.fixture(autouse=True)
def copy_of_the_runs(in_tmp_path):
    shutil.copytree(STORED / "runs", "runs")


def settings_in(folder):
    return json.loads(Path(folder, "run.json").read_text())["hyperparams"]


def test_a_pickle_of_any_public_name_finds_it():
    for name, module in MODULES.items():
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is getattr(sb3_fruitbot, name)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_stored_model_plays_the_same_episodes(name):
    result = evaluate(
        f"runs/{name}", start_level=10**9, num_levels=2, device="cpu", trust_code=name in WITH_OWN_CODE
    ).to_dict()
    assert result.keys() >= OUTPUTS[name].keys()
    for key in ("episodes", "game", "label", "mean_return", "train_frames", "deterministic", "players"):
        assert result[key] == OUTPUTS[name][key], key


def test_sb3_opens_a_model_in_a_process_that_has_not_imported_us(python):
    script = "import sys, stable_baselines3 as sb3; print(type(sb3.PPO.load(sys.argv[1]).policy.objectives[1]).__name__)"
    assert (
        python("-W", "error:Could not deserialize", "-c", script, STORED / "runs/objects/heist.zip").split()[-1]
        == "PredictEvents"
    )


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_stored_run_goes_on_training(name):
    before = load(f"runs/{name}", device="cpu", trust_code=name in WITH_OWN_CODE)[0]
    budget = {} if name in STOPPED else {"overrides": {"n_timesteps": 128}}
    after = train(resume=f"runs/{name}", trust_code=name in WITH_OWN_CODE, verbose=0, **budget).model
    assert after.num_timesteps == (256 if name in STOPPED else 384)
    assert type(after) is type(before) and not th.equal(weights(after.policy), weights(before.policy))


@pytest.mark.parametrize("name", STOPPED)
def test_the_same_call_finishes_a_stopped_run(name):
    if name == "replay":
        shutil.copy("runs/replay/code/own_parts.py", ".")
    run = train(**calls()[name], trust_code=name in WITH_OWN_CODE, verbose=0)
    assert run.model.num_timesteps == 256
    assert run.record.run_id == json.loads((STORED / "runs" / name / "run.json").read_text())["run_id"]


def test_a_checkpoint_has_its_stored_samples():
    assert len(load("runs/replay/checkpoint.zip", trust_code=True)[0].policy.objectives[-1].store) == 8


def test_the_stored_settings_train_to_the_same_weights():
    stored = weights(PPO.load("runs/general/maze.zip", device="cpu").policy)
    trained = train("maze", preset=settings_in("runs/general"), seed=1, device="cpu", verbose=0).model.policy
    # Processors round differently. Training moves the weights by a hundred times this.
    assert (weights(trained) - stored).norm() < 1e-3 * stored.norm()


def test_a_fine_tuned_model_still_knows_its_earlier_levels():
    def label(**options):
        return evaluate("runs/fine_tuned", **options).scores[-1].label

    assert label(on_game="maze", levels=[3]) == label(levels=[303]) == "requested"
    assert label(levels=[3]) == label(on_game="maze", levels=[303]) == "unseen"


def test_the_stored_runs_are_reported():
    run_cli("report", "runs", "--clips", 0)
    assert sorted(pd.read_csv("report/report_runs.csv")["run"]) == sorted(OUTPUTS)
    assert set(read_runs("runs")["game"]) == {"maze", "heist", "Lamps"}


@pytest.mark.slow
def test_a_half_finished_sweep_goes_on_with_a_preset_that_is_no_longer_shipped(capsys):
    shutil.copytree(STORED / "sweep", "sweep")
    command = ("sweep", STORED / "sweep.yml", "-o", "sweep")
    run_cli(*command, "--dry-run")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "started", "new", "new"]
    run_cli(*command)
    assert pd.read_csv("sweep/report_runs.csv")["game frames"].tolist() == [2560] * 4
    for variant in ("fast", "short"):
        for seed in (1, 2):
            assert settings_in(f"sweep/{variant}/seed{seed}") == settings_in(STORED / "sweep" / variant / "seed1")


def test_folders_from_before_presets_were_kept_go_on_without_their_preset(capsys):
    shutil.copytree(STORED / "sweep", "sweep")
    Path("sweep/presets.yml").unlink()
    run_cli("sweep", STORED / "sweep.yml", "-o", "sweep", "--dry-run")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "started", "new", "new"]

    Path("runs/retired_preset/presets.yml").unlink()
    run = train(**calls()["retired_preset"], verbose=0)
    assert run.model.num_timesteps == 256 and settings_in(run.folder) == settings_in(STORED / "runs/retired_preset")


def test_a_stored_dataset_opens_with_its_env(monkeypatch):
    need("minari")
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(shutil.copytree(STORED / "datasets", Path("datasets").resolve())))
    dataset = minari.load_dataset("procgen/maze-v0")
    episode = dataset[0]
    with dataset.recover_environment(start_level=int(episode.infos["level_seed"][0]), num_levels=1) as env:
        assert np.array_equal(env.reset()[0], episode.observations[0])
        assert [env.step(action)[1] for action in episode.actions] == episode.rewards.tolist()
