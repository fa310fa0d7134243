"""Comparing methods across games, on runs whose scores are known."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rliable import metrics

from sb3_fruitbot import read_curves, read_runs
from sb3_fruitbot.report import plots
from sb3_fruitbot.report.aggregates import Benchmark, _share_of_wins
from sb3_fruitbot.report.export import write_table
from sb3_fruitbot.report.naming import group_runs
from sb3_fruitbot.report.runs import find_runs
from tests.helpers import run_cli
from tests.report.made_up_runs import STORED, write_run

pytestmark = pytest.mark.usefixtures("in_tmp_path")
GAMES = ("bigfish", "maze", "starpilot")
#: Seeds by games.
BASELINE = np.array([[0.1, 0.2, 0.6], [0.2, 0.3, 0.7], [0.3, 0.4, 1.7]])


def write_study(**scores):
    for method, by_seed in scores.items():
        for (seed, game), score in np.ndenumerate(by_seed):
            write_run(method, GAMES[game], seed, score)
    return sorted(group_runs(find_runs(["runs"])), key=lambda group: group.method)


def test_the_aggregates_have_their_known_values():
    benchmark = Benchmark(write_study(base=BASELINE, mine=BASELINE + 0.15))
    (mean, median, iqm), (low, high) = benchmark.summary("base")
    assert (mean, median, iqm) == pytest.approx((0.5, 0.3, 0.36))
    # Each game's seeds are resampled among themselves, so the mean stays between those of their worst and best.
    assert 0.3 <= low[0] < mean < high[0] <= 0.8
    assert benchmark.gap("base").value == pytest.approx([0.1]) and benchmark.notes == []
    assert benchmark.improvements()["mine", "base"].value == pytest.approx([(8 + 8 + 7) / 27])
    assert benchmark.profile("base", np.array([0, 0.35, 2])).value == pytest.approx([1, 4 / 9, 0])
    frames, curve = benchmark.sample_efficiency("base", "validation")
    assert curve.value == pytest.approx(0.36 * frames / 2e6)
    assert np.array_equal(benchmark.summary("base").interval, [low, high])


@given(st.integers(0, 1000))
def test_the_fast_probability_of_improvement_is_rliables(seed):
    first, second = np.split(np.random.default_rng(seed).integers(4, size=(7, 3)), [3])
    assert _share_of_wins(first, second) == pytest.approx([metrics.probability_of_improvement(first, second)])


def test_missing_seeds_and_games_are_said():
    write_run("base", "ninja", 0, 0.5)
    write_run("mine", "maze", 7, 0.5)
    benchmark = Benchmark(write_study(base=BASELINE, mine=BASELINE[:2]))
    assert benchmark.summary("mine").interval is None and benchmark.games == list(GAMES)
    assert [note[:24] for note in benchmark.notes] == [
        "Not every method has a f",
        "mine has more seeds on s",
        "Too few seeds for an int",
    ]


def test_the_report_ends_in_a_papers_tables_and_figures():
    write_study(**{"base": BASELINE[:2], "$a_b$": BASELINE[:2] + 0.1})
    run_cli("report", "runs", "--published", "--clips", 0)
    games = pd.read_csv("report/report_games.csv", index_col="game")
    assert (
        games["base (2M frames)"]["maze"] == "6.25 ± 0.35" and games["IDAAC, published (25M frames)"]["maze"] == "5.71 ± 0.17"
    )
    aggregates = pd.read_csv("report/report_aggregates.csv", index_col="method")
    assert aggregates["mean"]["base"] == 0.35
    assert aggregates["mean"]["PPO, published"] == pytest.approx((2.663 / 39 + 0.509 / 5 + 22.4 / 61.5) / 3, abs=1e-3)
    assert r"\$a\_b\$ (2M frames)" in Path("report/report_games.tex").read_text("utf-8")
    for name in ("validation_frames", "aggregates", "profiles", "sample_efficiency"):
        assert Path(f"report/report_{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ">$a_b$<" in Path(f"report/report_{name}.svg").read_text("utf-8")
    assert "Too few seeds for an interval" in Path("report/report.html").read_text("utf-8")


def test_each_game_has_its_own_panel_with_its_own_paper_curve():
    groups = write_study(base=BASELINE[:1])
    panels = plots.plot_curves(groups, plots.method_styles(groups), "frames", "validation").axes
    assert {axes.get_title(): axes.lines[-1].get_ydata()[-1] for axes in panels} == {
        "bigfish": 2.025,
        "maze": 5.279,
        "starpilot": 9.867,
    }


def test_twenty_methods_have_their_own_colours_and_a_legend_outside_the_panel():
    groups = write_study(**{f"method number {index}": BASELINE[:1, :1] for index in range(20)})
    figure = plots.plot_curves(groups, plots.method_styles(groups), "frames", "train")
    figure.draw_without_rendering()
    (axes,), (legend,) = figure.axes, figure.legends
    assert len({line.get_color() for line in axes.lines}) == 21
    assert not legend.get_window_extent().overlaps(axes.get_window_extent()) and axes.get_window_extent().height > 200


def test_methods_keep_their_names_in_any_order_and_can_be_given_one():
    first, second = write_run("mine", "maze", 1, 0.5), write_run("base", "maze", 1, 0.2)
    shutil.copytree(STORED, "old/wide,env=fruitbot/seed1")
    assert read_runs(first, second, "old")["method"].unique().tolist() == ["mine", "base", "wide"]
    assert read_runs(second, f"new name={first}")["method"].unique().tolist() == ["base", "new name"]


def test_runs_load_as_tidy_tables():
    write_study(base=BASELINE)
    runs, curves = read_runs("runs"), read_curves("runs")
    unseen = runs.query("levels == 'unseen'").pivot(index="seed", columns="game", values="normalized_score")
    np.testing.assert_allclose(unseen, BASELINE)
    last = curves.query("levels == 'validation' and frames == 2e6 and game == 'maze'")
    assert len(curves) == 9 * 20 and last["return"].tolist() == pytest.approx([6, 6.5, 7])


def test_names_stay_text_in_every_format():
    write_table(pd.DataFrame({"=a": [r"[x](y) <b>|\input{z} 5%"]}), Path("table"))
    assert Path("table.csv").read_text().startswith("'=a")
    assert Path("table.md").read_text().splitlines()[2] == r"| \[x\](y) \<b\>\|\\input{z} 5% |"
    assert r"\textbar{}\textbackslash{}input\{z\} 5\% \\" in Path("table.tex").read_text()
