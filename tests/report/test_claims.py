"""No figure claims more than its data holds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sb3_fruitbot import compare, evaluate, read_curves, read_runs
from sb3_fruitbot.report import aggregates
from sb3_fruitbot.report.groups import methods_of
from sb3_fruitbot.report.tables import across_games, details
from tests.helpers import run_cli
from tests.report.made_up_runs import SCORES, read_groups, read_sections, write_run, write_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def read_benchmark():
    (benchmark,) = aggregates.find_benchmarks(*read_sections())
    return benchmark


def test_runs_with_one_seed_count_once():
    (write_run("mine", "maze", 1, 0.1) / "scores.json").unlink()
    first, _, _ = (write_run("mine", "maze", 1, score) for score in (0.5, 0.5, 0.6))
    assert set(read_runs("runs")["folder"]) == set(read_curves("runs")["folder"]) == {str(first)}
    run_cli("report", "runs", "--clips", 0)
    assert pd.read_csv("report/report_aggregates.csv").loc[0, ["seeds", "mean"]].tolist() == [1, 0.5]
    assert "mine on maze is shown without 3 of its runs" in Path("report/report.html").read_text("utf-8")


def test_runs_without_a_seed_each_count():
    for score in (0.1, 0.2):
        write_run("mine", "maze", None, score)
    assert read_benchmark().sizes["mine"].n_seeds == 2


def test_seeds_with_equal_scores_give_no_interval():
    write_study(mine=np.full((3, 2), 0.3))
    assert across_games.aggregates(read_benchmark())[0].loc[0, ["mean", "IQM"]].tolist() == ["0.300", "0.300"]
    assert details.scores(read_groups())[0]["unseen 95% low"].isna().all()


@pytest.mark.parametrize(("n_seeds", "shown"), [(1, "n/a"), (2, "n/a"), (3, "1.000 [0.292, 1.000]")])
def test_a_few_wins_are_no_certainty(n_seeds, shown):
    write_study(base=SCORES[:, :1], mine=SCORES[:n_seeds, :1] + 0.5)
    assert str(across_games.improvements(read_benchmark())[1].body[0][-1]) == shown


def test_a_share_of_runs_has_an_interval_of_some_width_between_0_and_1():
    write_study(mine=SCORES)
    share, (low, high) = read_benchmark().profile("mine", np.linspace(-1, 2, 31))
    assert (low >= 0).all() and (low <= share).all() and (share <= high).all() and (high <= 1).all() and (low < high).all()


@pytest.mark.parametrize("n_games", [1, 4])
def test_the_interval_of_three_seeds_holds_the_truth_95_times_in_100(n_games, monkeypatch):
    monkeypatch.setattr(aggregates, "_RESAMPLES", 200)
    studies = np.random.default_rng(0).normal(size=(3, n_games, 2000))
    _, (low, high) = aggregates._estimate(lambda scores: scores.mean(axis=(0, 1)), studies)
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.025)


def test_playing_levels_again_does_not_narrow_their_interval(tiny_run):
    (score,) = evaluate(tiny_run, num_levels=6).scores
    margin = stats.t.ppf(0.975, 5) * stats.sem(score.returns)
    assert score.ci95 == pytest.approx((score.mean_return - margin, score.mean_return + margin))
    assert replace(score, episodes=score.episodes * 10).ci95 == pytest.approx(score.ci95)
    assert replace(score, episodes=[replace(episode, level=200) for episode in score.episodes]).ci95 is None


def test_equal_returns_give_no_interval(tiny_run):
    assert "+0.00 (95% interval n/a)" in repr(compare(tiny_run, tiny_run, num_levels=2))


def write_run_with_code(game, seed, files):
    folder = write_run("mine", game, seed, 0.5)
    for name, source in files.items():
        (folder / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "code" / name).write_bytes(source.encode())


RUNS_IT = "open('ran', 'w')\n"


@pytest.mark.parametrize(
    ("game", "files", "n_methods"),
    [
        ("maze", {"idea.py": "x = 2"}, 2),
        ("ninja", {"idea.py": "x = 2"}, 2),
        ("maze", {"idea.py": "\0 no Python"}, 2),
        ("maze", {"idea.py": RUNS_IT, "until-step-128/idea.py": "x = 2"}, 2),
        ("maze", {"idea.py": RUNS_IT, "until-step-128/idea.py": f"# Before.\n{RUNS_IT}"}, 1),
        ("maze", {"idea.py": '# A comment.\r\nopen("ran", "w")', "plots.py": "", "__pycache__/idea.pyc": ""}, 1),
    ],
)
def test_runs_of_other_code_are_another_method(game, files, n_methods):
    write_run_with_code("maze", 1, {"idea.py": RUNS_IT})
    write_run_with_code(game, 2, files)
    methods = methods_of(read_groups())
    assert len(methods) == n_methods and not Path("ran").exists()
    assert methods == ["mine"] or all(method.startswith("mine (idea.py") for method in methods)


def test_the_step_at_which_code_changed_tells_methods_apart():
    for seed, step in enumerate((128, 128, 256)):
        write_run_with_code("maze", seed, {"idea.py": "x = 2", f"until-step-{step}/idea.py": "x = 1"})
    assert [len(group.runs) for group in read_groups()] == [2, 1]
    setting, first, second = details.settings(read_groups())[0].iloc[0]
    assert setting == "code/idea.py" and " until step 128, then " in first and second == first.replace(" 128,", " 256,")
