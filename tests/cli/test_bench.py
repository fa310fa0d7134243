import json

import pytest

from tests.helpers import run_cli


def test_bench_compares_with_the_stock_stack(tmp_path):
    run_cli("bench", "--presets", "paper", "--batch-size", 64, "--json", tmp_path / "bench.json")
    rows = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert rows["stock"]["frames"] == rows["paper"]["frames"] == 64
    assert rows["paper"]["speedup"] == pytest.approx(rows["stock"]["seconds"] / rows["paper"]["seconds"])
    assert all(0 < share < 1 for row in rows.values() for share in row["time_shares"].values())
