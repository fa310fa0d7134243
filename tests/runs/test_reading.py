"""Folders and files that others sent are read as data."""

import base64
import json
import pickle
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot import evaluate
from sb3_fruitbot.settings.python_text import read_as_data
from tests.helpers import run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
STORED_SNAKE = Path(__file__).parents[1] / "data/format1/runs/curiosity"
LEAVES_A_MARK = "open('ran', 'w').close()\nhyperparams = {}\ndef wrap(env): return env"


class LeavesAMark:
    def __reduce__(self):
        return Path("ran").touch, ()


def change_json(path, change):
    change(data := json.loads(path.read_text()))
    path.write_text(json.dumps(data))


def test_a_report_unpickles_and_imports_nothing_unless_it_is_asked_to(tiny_run, capsys):
    shutil.copytree(tiny_run, "runs/half", ignore=shutil.ignore_patterns("scores.json", "*.zip"))
    with zipfile.ZipFile("runs/half/model.zip", "w") as archive:
        pickled = {":serialized:": base64.b64encode(pickle.dumps(LeavesAMark())).decode()}
        archive.writestr("data", json.dumps({"num_timesteps": 9, "policy_class": pickled}))
    shutil.copytree(STORED_SNAKE, "runs/snake")
    change_json(Path("runs/snake/run.json"), lambda run: run["hyperparams"].update(env_wrapper="theirs.wrap"))
    Path("theirs.py").write_text(LEAVES_A_MARK)
    with pytest.warns(UserWarning, match="runs no code from a file.*--load-models") as caught:
        run_cli("report", "runs")
    assert len(pd.read_csv("report/report_runs.csv")) == len(caught) == 2 and not Path("ran").exists()

    with pytest.warns(UserWarning, match="Cannot load"):
        run_cli("report", "runs/half", "--load-models")
    assert "Loading runs/half/model.zip" in capsys.readouterr().out and Path("ran").exists()


@pytest.mark.parametrize(
    "line",
    [
        "set: {policy_kwargs: \"open('ran', 'w') and {}\"}",
        "set: {env_kwargs: \"open('ran', 'w') and {}\"}",
        "set: {env_wrapper: theirs.wrap}",
        "set: {callback: [{sb3_fruitbot.common.files.write_text: {path: ran, text: ''}}]}",
        "set: {callback: [{sb3_fruitbot.common.files.Path: {}}]}",
        "conf: theirs.py",
        "conf: theirs",
        "algo: theirs.wrap",
    ],
)
def test_a_dry_run_runs_no_code(line, capsys):
    Path("theirs.py").write_text(LEAVES_A_MARK)
    Path("sweep.yml").write_text(f"env: snake\n{line}")
    with pytest.warns(UserWarning, match="is not checked"):
        run_cli("sweep", "sweep.yml", "--dry-run")
    assert capsys.readouterr().out.startswith("unchecked") and not Path("ran").exists()


def test_python_text_with_known_names_is_data():
    text = "dict(net_arch=dict(pi=[2**6], vf=(8,)), activation_fn=nn.ReLU, features_extractor_class=ImpalaCNN, x=-1/4)"
    expected = {
        "net_arch": {"pi": [64], "vf": [8]},
        "activation_fn": "torch.nn.ReLU",
        "features_extractor_class": "impala_cnn",
    }
    assert read_as_data(text) == {**expected, "x": -0.25}
    assert read_as_data("9**9**9**9") == "9**9**9**9"


@pytest.mark.parametrize("opening, closing", [("[", "]"), ("{<<: [", "]}")])
def test_nested_aliases_are_refused_at_once(opening, closing):
    levels = [f"a{n}: &a{n} {opening}{', '.join([f'*a{n - 1}'] * 9)}{closing}" for n in range(1, 12)]
    Path("sweep.yml").write_text("\n".join(["a0: &a0 {x: 1}", *levels]))
    Path("loop.yml").write_text("set: &a {gamma: *a}")
    for name in ("sweep.yml", "loop.yml"):
        with pytest.raises(SystemExit, match="over 200,000 values"):
            run_cli("sweep", name, "--dry-run")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("scores.json", '{"format": 1, "ga'),
        ("scores.json", "[]"),
        ("run.json", ""),
        ("run.json", '{"format": 1, "game": "nowhere", "algo": "ppo", "seed": 1, "hyperparams": {}}'),
        ("run.json", '{"format": 1, "game": "maze", "algo": "ppo", "seed": 1, "hyperparams": 3}'),
        ("progress.csv", "time/game_frames\nmany\n"),
    ],
)
def test_a_damaged_run_is_left_out_with_its_file_named(tiny_run, name, content):
    shutil.copytree(STORED_SNAKE, "damaged")
    Path("damaged", name).write_text(content)
    with pytest.warns(UserWarning, match=f"damaged.{name} is damaged"):
        run_cli("report", tiny_run, "damaged", "--clips", 0)
    assert pd.read_csv("report/report_runs.csv")["run"].tolist() == [tiny_run.name]


def test_a_missing_wrapper_module_costs_only_the_clips():
    shutil.copytree(STORED_SNAKE, "run")
    change_json(Path("run/run.json"), lambda run: run["hyperparams"].update(env_wrapper="gone.wrap"))
    with pytest.warns(UserWarning, match=r"no clips of run: .*no gone\.py"):
        run_cli("report", "run", "--load-models")
    assert pd.read_csv("report/report_runs.csv")["state"].tolist() == ["finished"]


def test_a_stray_zip_is_not_taken_for_a_model(tiny_run):
    shutil.copytree(tiny_run, "run")
    shutil.make_archive("run/plots", "zip", tiny_run / "fruitbot")
    with pytest.warns(UserWarning, match=r"plots\.zip is not a Stable-Baselines3 model"):
        assert evaluate("run", num_levels=2).episodes == evaluate(tiny_run, num_levels=2).episodes
