"""Each mode and level count has its own published results, or none."""

import re
from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot.envs.factory import make_task
from sb3_fruitbot.report.curves import paper_curve
from tests.helpers import run_cli
from tests.report.made_up_runs import read_groups, write_run

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    ("mode", "levels", "train", "test"),
    [("easy", 200, 3.1, 2.025), ("hard", 500, 0.275, 0.22), ("easy", 0, 3.705, 3.705), ("hard", 0, 0.273, 0.273)],
)
def test_each_track_has_its_own_curve(mode, levels, train, test):
    write_run("mine", "bigfish", 1, 0.5, mode=mode, levels=levels)
    (group,) = read_groups()
    at_2m = group.task.reference_curve().set_index("frames").loc[2_000_000]
    assert at_2m["train"] == pytest.approx(train, rel=0.02) and at_2m["test"] == test
    assert paper_curve([group], "validation")[:, -1].tolist() == [2e6, test]


@pytest.mark.parametrize(
    "options",
    [{"distribution_mode": "hard"}, {"num_levels": 500}, {"start_level": 9}, {"num_levels": 0, "use_backgrounds": False}],
)
def test_other_settings_have_no_curve(options):
    assert make_task("bigfish", {"env_kwargs": options}).reference_curve() is None


def test_each_kind_of_score_has_its_own_heading_aggregates_and_published_scores():
    write_run("mine", "bigfish", 1, 0.4, levels=0)
    write_run("mine", "bigfish", 1, 0.3, mode="hard", levels=500)
    write_run("mine", "bigfish", 1, 0.2, levels=50)
    run_cli("report", "runs", "--published", "--clips", 0)

    found = []
    for suffix in ("", "_2", "_3"):
        table = pd.read_csv(f"report/report_aggregates{suffix}.csv", index_col="method")
        found.append((*set(table["levels"]), table["mean"].to_dict()))
    assert found == [
        ("unseen levels in easy mode", {"mine": 0.2}),
        ("unseen levels in hard mode", {"mine": 0.3, "PPO, published": round(3.716 / 40, 3)}),
        ("unlimited levels in easy mode", {"mine, unlimited": 0.4, "PPO, published": round(17.792 / 39, 3)}),
    ]
    assert table["train-test gap"].isna().all()
    games = pd.read_csv("report/report_games.csv", index_col="game")
    assert games["PPO, published (25M frames)"].dropna().to_dict() == {"bigfish, unlimited levels": 18.79}

    _, easy, hard, unlimited, *_ = re.split("<h2>", Path("report/report.html").read_text("utf-8"))
    assert "no published result for easy mode with 50 training levels" in easy and "mine, unlimited" not in easy + hard
    assert "Published scores are for hard mode with 500 training levels" in hard
    assert unlimited.startswith("On unlimited levels in easy mode") and "unseen" not in unlimited
