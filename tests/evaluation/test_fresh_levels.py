"""Runs on unlimited levels, and on Procgen's other tracks."""

import json
from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot import compare, evaluate, train
from sb3_fruitbot.envs.levels import FRESH_NOTE, Levels
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.settings.choosing import choose_spec
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps.grid import find_sweep, read_jobs
from tests.helpers import TINY_SIZES, run_cli
from tests.report.made_up_runs import write_run

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def train_briefly(preset="general", **changes):
    return train("bigfish", preset=preset, frames=128, overrides=TINY_SIZES | changes)


def test_a_run_on_unlimited_levels_is_validated_scored_and_reported_on_fresh_ones(capsys):
    run = train_briefly(env_kwargs={"num_levels": 0}, evaluation={"every": 64, "test_episodes": 2})
    printed = capsys.readouterr().out
    assert "Validating on fresh levels 1000000000-1000000001" in printed and "Score on fresh levels 200-201" in printed
    assert FRESH_NOTE in printed and "no curve" not in printed
    assert run.plan.validate(run.model).describe() == "fresh levels 1000000000-1000000001"
    scores = json.loads((run.folder / "scores.json").read_text())
    assert (scores["label"], scores["training"], scores["gap"], scores["notes"]) == ("fresh", None, None, [FRESH_NOTE])

    for options in ({"num_levels": 1}, {"levels": [3]}):
        result = evaluate(run, **options)
        assert (result.scores[0].label, result.notes) == ("fresh", [FRESH_NOTE])
    assert evaluate(run, start_level=10**9, num_levels=1).scores[0].label == "requested"
    assert evaluate(run, distribution_mode="hard", num_levels=1).scores[0].label == "unseen"

    # Beside it stands a run that was scored under the label `training`.
    write_run("earlier", "bigfish", 1, 0.4, levels=0)
    run_cli("report", "logs", "runs", "--clips", 1)
    table = pd.read_csv("report/report_aggregates.csv")
    assert table["levels"].tolist() == ["unlimited levels in easy mode"] * 2
    assert sorted(table["mean"]) == pytest.approx([scores["normalized_score"], 0.4], abs=1e-3)


def test_fresh_levels_keep_clear_of_an_earlier_training():
    entry = {"env_kwargs": {"num_levels": 0}}
    run = RunRecord(game="maze", algo="ppo", seed=0, hyperparams=entry, earlier_levels=[Levels("maze", "easy", 0, 500)])
    assert run.task.final_tests(run.split)["fresh"].levels.numbers == range(500, 1500)
    assert run.task.on_levels(run.task.levels.at(499, 2)).label(run.trained_levels)[0] == "requested"


@pytest.mark.parametrize(("num_levels", "count"), [(500, 0), (50, 1)])
def test_a_run_says_once_that_the_paper_has_no_curve(num_levels, count, capsys):
    train_briefly("general_hard", **{"env_kwargs.num_levels": num_levels})
    assert capsys.readouterr().out.count("paper has no curve") == count


def test_the_hard_sweep_is_on_the_papers_track_for_every_game():
    assert len(read_jobs(find_sweep("procgen16_hard"))) == len(GAMES)
    for game in GAMES:
        spec = choose_spec(game, "general_hard")
        assert spec.task.describe_training() == "hard levels 0-499"
    frames_per_step = spec.task.interface.frames_per_step
    assert 0 <= 4_000_000 - spec.entry.n_timesteps * frames_per_step < spec.steps_per_rollout * frames_per_step


def test_a_model_that_once_trained_on_unlimited_levels_is_scored_and_compared_on_fresh_ones(in_tmp_path):
    changes = TINY_SIZES | {"n_timesteps": 64}
    unlimited = train(overrides=changes | {"env_kwargs.num_levels": 0}, verbose=0)
    tuned = train(fine_tune=unlimited, overrides={"env_kwargs.num_levels": 300}, verbose=0)
    assert (tuned.scores.scores[-1].label, tuned.scores.episodes[0].level) == ("fresh", 300)
    assert compare("pretrained-ppo", unlimited, num_levels=1).first.episodes[0].level == 200


def test_the_levels_before_an_open_range_are_held_out_in_the_report_too(in_tmp_path):
    changes = TINY_SIZES | {"n_timesteps": 64, "env_kwargs.start_level": 5000, "env_kwargs.num_levels": 0}
    score = train(overrides=changes, verbose=0).scores.scores[-1]
    assert (score.label, score.config.levels.start) == ("unseen", 200)
    run_cli("report", "logs", "--clips", 0)
    page = Path("report/report.html").read_text("utf-8")
    assert "kept out of its training" in page and "were not held out" not in page
