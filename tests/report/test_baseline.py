import numpy as np
import pandas as pd
import pytest

from sb3_fruitbot import read_runs
from sb3_fruitbot.report.baseline import BASELINE_FILE, pack_runs, read_baseline
from sb3_fruitbot.report.runs import find_runs
from tests.helpers import run_cli
from tests.report.made_up_runs import RESULTS, write_run


def test_the_shipped_baseline_is_the_repositorys_results():
    stored = find_runs([RESULTS])
    assert BASELINE_FILE.read_text("utf-8") == pack_runs(stored), "Run python benchmarks/scripts/pack_baseline.py"
    assert BASELINE_FILE.stat().st_size < 1_000_000
    for shipped, run in zip(read_baseline(), stored, strict=True):
        assert (shipped.scores, shipped.settings) == (run.scores, run.settings)
        for column in ("train", "validation"):
            np.testing.assert_allclose(shipped.curve(column), run.curve(column), atol=1e-3)


@pytest.mark.usefixtures("in_tmp_path")
def test_the_baseline_stands_beside_a_method_of_the_same_name():
    write_run("general", "maze", 1, 0.5)
    run_cli("report", "runs", "--baseline", "--games", "maze", "--clips", 0)
    means = (
        pd.read_csv("report/report_aggregates.csv", index_col="method")["mean"].astype(str).str.split().str[0].astype(float)
    )
    ours = read_runs(RESULTS).query("game == 'maze' and levels == 'unseen' and method == 'general'")
    assert means["general"] == 0.5
    assert means["general, baseline"] == pytest.approx(ours["normalized_score"].mean(), abs=1e-3)
