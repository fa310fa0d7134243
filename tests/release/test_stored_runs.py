"""What users stored with format 1 still opens, plays, resumes and reports. Never change these tests to make them pass."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch as th
import yaml

from sb3_fruitbot import GmmCnnPolicy, evaluate
from tests.helpers import run_cli, run_zoo, weights
from tests.release.outputs import ALGORITHMS, network_outputs

STORED = Path(__file__).parents[1] / "data" / "format1"
OUTPUTS = json.loads((STORED / "outputs.json").read_text())
RUNS = [name for name in OUTPUTS if name != "own_code"]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.filterwarnings("error:Could not deserialize")
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_model_opens_with_its_outputs(name):
    stored = OUTPUTS[name]
    outputs = network_outputs(STORED / stored["model"], stored["algo"])
    th.testing.assert_close(outputs, stored["network"], atol=1e-3, rtol=1e-3)


def test_a_policy_that_was_saved_alone_opens():
    model = ALGORITHMS["ppo"].load(STORED / "own_code.zip", device="cpu")
    assert th.equal(weights(GmmCnnPolicy.load(STORED / "own_code_policy.pth", "cpu")), weights(model.policy))


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_model_plays_the_same_episodes(name):
    stored = OUTPUTS[name]["evaluation"]
    result = evaluate(STORED / OUTPUTS[name]["model"], start_level=10**9, num_levels=2, device="cpu").to_dict()
    assert result.keys() >= stored.keys()
    for key in ("episodes", "game", "label", "mean_return", "train_frames", "deterministic"):
        assert result[key] == stored[key], key


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_with_its_logs(name):
    model, algo, game = (OUTPUTS[name][key] for key in ("model", "algo", "game"))
    shutil.copytree(STORED / "runs" / name, Path("runs", name))
    more = () if name == "checkpoint" else ("-n", 128)
    run_zoo("train", "--algo", algo, "--env", game, "-i", model, *more)

    folder = Path("logs", algo, f"{game}_1")
    before, after = (ALGORITHMS[algo].load(path, device="cpu") for path in (model, folder / f"{game}.zip"))
    assert after.num_timesteps == 256 and after._n_updates > before._n_updates
    assert after.fruitbot_run["run_id"] == before.fruitbot_run["run_id"]
    assert type(after.policy) is type(before.policy) and not th.equal(weights(after.policy), weights(before.policy))
    earlier, logged = (pd.read_csv(run / "progress.csv")["time/total_timesteps"] for run in (Path("runs", name), folder))
    assert logged[logged <= 128].tolist() == earlier[earlier <= 128].tolist() and logged.iloc[-1] == 256


def test_the_default_recipe_trains_to_the_same_weights():
    entry = json.loads((STORED / "runs/default/run.json").read_text())["hyperparams"]
    Path("entry.yml").write_text(yaml.safe_dump({"fruitbot": entry}))
    run_zoo("train", "--env", "fruitbot", "-conf", "entry.yml", "--seed", 1, "--device", "cpu")
    trained, stored = (
        weights(ALGORITHMS["ppo"].load(folder / "fruitbot.zip", device="cpu").policy)
        for folder in (Path("logs/ppo/fruitbot_1"), STORED / "runs/default")
    )
    # Processors round differently. Training moves the weights by a hundred times this.
    assert (trained - stored).norm() < 1e-3 * stored.norm()


def test_the_runs_are_reported():
    run_cli("report", STORED / "runs", "--clips", 1)
    table = pd.read_csv("report/report_runs.csv").set_index("run")
    assert sorted(table.index) == sorted(RUNS) and table["state"]["checkpoint"] == "unfinished"
    for name in set(RUNS) - {"checkpoint"}:
        scores = json.loads((STORED / "runs" / name / "scores.json").read_text())
        assert table[f"{scores['label']} return"][name] == pytest.approx(scores["mean_return"])
        assert table["game frames"][name] == scores["train_frames"]


@pytest.mark.slow
def test_a_half_finished_sweep_is_finished(capsys):
    shutil.copytree(STORED / "sweep", "sweep")
    command = ("sweep", STORED / "sweep.yml", "-o", "sweep")
    run_cli(*command, "--dry-run")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["finished", "started", "new"]
    run_cli(*command)
    assert pd.read_csv("sweep/report_runs.csv")["game frames"].tolist() == [6400] * 3
    for name, is_unchanged in (("seed1/snake.zip", True), ("seed2/snake.zip", False)):
        assert (Path("sweep/small", name).read_bytes() == (STORED / "sweep/small" / name).read_bytes()) == is_unchanged
    stopped, resumed = ((folder / "small/seed2/progress.csv").read_text() for folder in (STORED / "sweep", Path("sweep")))
    assert resumed.splitlines()[1].startswith(stopped.splitlines()[1])
