"""Scores against a setting, and the common test levels that make them comparable."""

from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot import evaluate, read_runs, train
from sb3_fruitbot.sweeps.grid import read_jobs
from tests.helpers import TINY_SIZES, run_cli
from tests.report.made_up_runs import write_run

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_scores_are_drawn_against_a_setting_that_varies():
    for method in ("ours", "mine"):
        for levels, score in {50: 0.2, 500: 0.6}.items():
            for seed in (1, 2):
                write_run(f"{method}, num_levels={levels}", "maze", seed, score + seed / 10, levels=levels, policy=method)
    rows = read_runs("runs")
    assert set(rows["env_kwargs.num_levels"]) == {50, 500} and set(rows["policy"]) == {"ours", "mine"} and "gamma" not in rows
    run_cli("report", "runs", "--clips", 0)
    returns = pd.read_csv("report/report_against.csv").set_index(["method", "env_kwargs.num_levels", "levels"])["return"]
    assert len(returns) == 8 and Path("report/report_against.pdf").is_file()
    assert returns["mine", 50, "unseen"] == pytest.approx(6.75) and returns["ours", 500, "training"] == pytest.approx(9.25)
    assert not Path("report/report_against_2.csv").exists()


def test_all_runs_of_a_sweep_are_tested_on_the_same_unseen_levels_and_so_is_a_method_of_ones_own():
    Path("sweep.yml").write_text("set: {n_envs: 4, n_steps: 128}\ngrid: {env_kwargs.num_levels: [50, 500]}")
    Path("mine.yml").write_text("extends: ppo\ngamma: 0.5")
    jobs = read_jobs(Path("sweep.yml"), methods=[Path("mine.yml")])
    assert list(jobs) == [f"{name},num_levels={count}/seed1" for name in ("sweep", "mine") for count in (50, 500)]
    assert {job.split.test.describe() for job in jobs.values()} == {"levels 500-1499"}
    assert [job.hyperparams["gamma"] for job in jobs.values()] == [0.93, 0.93, 0.5, 0.5]


def test_an_entry_names_its_test_levels():
    run = train(frames=256, overrides=TINY_SIZES | {"evaluation.test_start_level": 7000}, verbose=0)
    assert run.scores.episodes[0].level == evaluate(run, num_levels=1).episodes[0].level == 7000
    with pytest.raises(ValueError, match="test levels 100-1099, and the model trains on some"):
        train(overrides={"evaluation.test_start_level": 100})
    train(frames=256, overrides=TINY_SIZES, verbose=0)
    run_cli("report", "logs", "--clips", 0)
    assert "On fruitbot, not all runs were tested on the same levels" in Path("report/report.html").read_text(encoding="utf-8")


def test_a_runs_precision_is_a_column(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    first = train("starpilot", frames=128, overrides=TINY_SIZES, device="cpu", verbose=0)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True)
    resumed = train(resume=first, frames=128, device="cpu", verbose=0)
    assert set(read_runs(first.folder)["precision"]) == {"float32"}
    assert set(read_runs(resumed.folder)["precision"]) == {"bfloat16 and float32"}
