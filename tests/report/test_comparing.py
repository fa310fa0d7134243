"""Comparing methods across games, on runs whose scores are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rliable import metrics
from scipy import stats

from sb3_fruitbot import read_curves, read_runs
from sb3_fruitbot.report.aggregates import _share_of_wins, find_benchmarks
from tests.helpers import run_cli
from tests.report.made_up_runs import SCORES, read_sections, write_run, write_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_aggregates_have_their_known_values():
    write_study(base=SCORES, mine=SCORES + 0.15)
    (benchmark,) = find_benchmarks(*read_sections())
    (mean, median, iqm), (low, high) = benchmark.summaries["base"]
    assert (mean, median, iqm) == pytest.approx((0.5, 0.3, 0.36))
    # Each game's seeds are resampled among themselves, so the differences between the games add no width.
    margin = stats.t.ppf(0.975, 6) * np.sqrt(SCORES.var(axis=0, ddof=1).sum() / 3) / 3
    assert low[0] < mean < high[0] and high[0] - low[0] == pytest.approx(2 * margin, rel=0.2)
    assert benchmark.gap("base").value == pytest.approx([0.1]) and benchmark.notes == []
    assert benchmark.improvements()["mine", "base"].value == pytest.approx([(8 + 8 + 7) / 27])
    assert benchmark.profile("base", np.array([0, 0.35, 2])).value == pytest.approx([1, 4 / 9, 0])
    frames, curve = benchmark.sample_efficiency("base", "validation")
    assert curve.value == pytest.approx(0.36 * frames / 2e6)
    assert np.array_equal(find_benchmarks(*read_sections())[0].summaries["base"].interval, [low, high])


@given(st.integers(0, 1000))
def test_the_fast_probability_of_improvement_is_rliables(seed):
    first, second = np.split(np.random.default_rng(seed).integers(4, size=(7, 3)), [3])
    assert _share_of_wins(first, second) == pytest.approx([metrics.probability_of_improvement(first, second)])


def test_the_report_ends_in_a_papers_tables_and_figures():
    write_study(**{"base": SCORES[:2], "$a_b$": SCORES[:2] + 0.1})
    run_cli("report", "runs", "--published", "--clips", 0)
    games = pd.read_csv("report/report_games.csv", index_col="game")
    assert (
        games["base (2M frames)"]["maze"] == "6.25 ± 0.35" and games["IDAAC, published (25M frames)"]["maze"] == "5.71 ± 0.17"
    )
    aggregates = pd.read_csv("report/report_aggregates.csv", index_col="method")
    assert aggregates["mean"]["base"] == 0.35
    assert aggregates["mean"]["PPO, published"] == pytest.approx((2.663 / 39 + 0.509 / 5 + 22.4 / 61.5) / 3, abs=1e-3)
    assert r"\$a\_b\$" in Path("report/report_games.tex").read_text("utf-8")
    for name in ("validation_frames", "aggregates", "profiles", "sample_efficiency"):
        assert Path(f"report/report_{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ">$a_b$" in Path(f"report/report_{name}.svg").read_text("utf-8")
    figure = Path("report/report_aggregates.svg").read_text("utf-8")
    assert ">IDAAC, published<" in figure and ">2M frames, 2 seeds<" in figure and "3 of the 16 games (bigfish, maze" in figure
    assert "Too few seeds for an interval" in Path("report/report.html").read_text("utf-8")


def test_runs_load_as_tidy_tables():
    write_study(base=SCORES)
    runs, curves = read_runs("runs"), read_curves("runs")
    unseen = runs.query("levels == 'unseen'").pivot(index="seed", columns="game", values="normalized_score")
    np.testing.assert_allclose(unseen, SCORES)
    last = curves.query("levels == 'validation' and frames == 2e6 and game == 'maze'")
    assert len(curves) == 9 * 20 and last["return"].tolist() == pytest.approx([6, 6.5, 7])


def test_a_method_that_lacks_games_is_compared_on_its_own_and_empties_nothing():
    write_study(base=SCORES, mine=SCORES[:2, :2] + 0.1)
    write_run("mine", "maze", 7, 0.9)
    run_cli("report", "runs", "--clips", 0)
    whole, part = (pd.read_csv(f"report/report_aggregates{suffix}.csv", index_col="method") for suffix in ("", "_2"))
    assert whole["mean"].str[:5].to_dict() == {"base": "0.500"} and whole["games"].tolist() == [3]
    assert part["mean"].str[:5].to_dict() == {"base": "0.250", "mine": "0.300"}
    assert part.loc["mine", ["game names", "seeds", "seed numbers"]].tolist() == ["bigfish, maze", 2, "0, 1"]
    assert "across 2 of the 16 games (bigfish, maze)" in Path("report/report_aggregates_2.tex").read_text()
    assert pd.read_csv("report/report_improvement_2.csv")["games"].tolist() == [2]
    page = Path("report/report.html").read_text("utf-8")
    assert "on each of these games: mine." in page and "mine has more seeds on some games" in page


def test_methods_that_overlap_are_compared_on_the_games_that_they_share():
    for method, game in [("a", "maze"), ("a", "ninja"), ("b", "ninja"), ("b", "heist")]:
        write_run(method, game, 1, 0.5)
    found = [(benchmark.games, list(benchmark.runs)) for benchmark in find_benchmarks(*read_sections())]
    assert found == [(["maze", "ninja"], ["a"]), (["heist", "ninja"], ["b"]), (["ninja"], ["a", "b"])]
