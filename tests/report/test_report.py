import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.helpers import TINY_RUN, run_cli, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AWKWARD_NAME = "=1+$x_{$<img src=x onerror=alert(1)>"


def test_seeds_are_grouped_and_names_stay_text(tiny_run):
    run_zoo("train", *TINY_RUN, "--seed", 2)
    run_zoo("train", *TINY_RUN, "gamma:0.5")
    Path("logs/ppo/fruitbot_2").rename(Path("logs/ppo", AWKWARD_NAME))
    run_cli("report", tiny_run, "logs", "--clips", 1)

    page = Path("report/report.html").read_text()
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert [source[:14] for source in re.findall(r'src="([^"]*)', page)] == ["data:image/png"] * 5 + ["data:image/gif"] * 2
    assert len(list(Path("report").glob("*.png"))) == 5 and "uses VecMirror, VecTimedActions, VecCrashPenalty" in page
    assert pd.read_csv("report/report_runs.csv")["run"].iloc[-1] == f"'{AWKWARD_NAME}"
    assert pd.read_csv("report/report_scores.csv")["group"].tolist() == ["ppo (gamma=0.93)", "ppo (gamma=0.5)"]
    assert pd.read_csv("report/report_settings.csv")["setting"].tolist() == ["gamma"]

    seeds = [
        json.loads((folder / "scores.json").read_text())["mean_return"] for folder in (tiny_run, Path("logs/ppo/fruitbot_1"))
    ]
    scores = pd.read_csv("report/report_scores.csv")
    assert scores["runs"].tolist() == [2, 1] and np.isnan(scores["unseen 95% high"][1])
    assert scores["unseen 95% high"][0] == pytest.approx(np.mean(seeds) + 12.7062 * np.ptp(seeds) / 2, abs=1e-3)


@pytest.mark.slow
def test_paper_curve_needs_the_papers_setting():
    run_zoo("train", *TINY_RUN, "--env-kwargs", "num_levels:50")
    run_cli("report", "logs", "-o", "out.html", "--clips", 0)
    page = Path("out.html").read_text()
    assert "Procgen paper" not in page and "no published result for easy mode with 50 training levels" in page


def test_unfinished_runs(tiny_run):
    shutil.copytree(tiny_run, "runs/half", ignore=shutil.ignore_patterns("scores.json"))
    progress = Path("runs/half/progress.csv")
    progress.write_bytes(progress.read_bytes()[:-30])
    record = json.loads((tiny_run / "run.json").read_text())
    Path("runs/starting").mkdir()
    Path("runs/starting/run.json").write_text(json.dumps({**record, "run_id": "another", "seed": 2}))
    run_cli("report", "runs", "--clips", 1, "--load-models")
    runs = pd.read_csv("report/report_runs.csv")
    assert runs["state"].tolist() == ["unfinished"] * 2
    assert runs["game frames"].tolist() == [pd.read_csv(tiny_run / "progress.csv")["time/game_frames"][2], 0]
    assert "validation level 1000000" in Path("report/report.html").read_text()


@pytest.mark.slow
def test_a_resumed_run_counts_once(tiny_run):
    shutil.copytree(tiny_run, "logs/ppo/fruitbot_1", ignore=shutil.ignore_patterns("scores.json"))
    run_zoo("train", "--env", "fruitbot", "--eval-episodes", 4, "-i", "logs/ppo/fruitbot_1/rl_model_128_steps.zip")
    run_cli("report", "logs", "--clips", 0)
    assert pd.read_csv("report/report_runs.csv")["run"].tolist() == ["fruitbot_2"]


@pytest.mark.parametrize(("path", "message"), [("missing", "No such folder"), (".", "holds no run")])
def test_bad_input(path, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("report", path)


@pytest.mark.slow
def test_a_run_that_is_resumed_twice_is_one_seed_and_a_longer_one_is_another_setting(tiny_run):
    for more in ((), (), ("-n", 256)):
        run_zoo("train", "--env", "fruitbot", "--eval-episodes", 1, "-i", tiny_run / "rl_model_128_steps.zip", *more)
    run_cli("report", "logs", tiny_run, "--clips", 0)
    assert pd.read_csv("report/report_scores.csv")["runs"].tolist() == [1, 1]


def test_a_finished_run_without_its_log_keeps_its_frames(tiny_run):
    shutil.copytree(tiny_run, "run", ignore=shutil.ignore_patterns("progress.csv"))
    run_cli("report", "run", "--clips", 0)
    assert (
        pd.read_csv("report/report_runs.csv")["game frames"][0]
        == pd.read_csv(tiny_run / "progress.csv")["time/game_frames"].max()
    )
