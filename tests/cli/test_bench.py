import json
import time

import pytest
import torch as th

from sb3_fruitbot import ImpalaCNN, SymmetricCNN, benchmark
from sb3_fruitbot.ppo.graphs import Graphed
from tests.helpers import run_cli


@pytest.mark.slow
def test_bench_times_each_row_beside_the_stock_stack(tmp_path, capsys):
    started = time.perf_counter()
    run_cli("bench", "--presets", "paper", "--batch-size", 64, "--json", tmp_path / "bench.json")
    rows = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert rows["stock"]["frames"] == rows["paper"]["frames"] == 64
    assert 0 < sum(row["seconds"] for row in rows.values()) < time.perf_counter() - started
    assert all(0 < share < 1 for name in ("stock", "paper") for share in rows[name]["time_shares"].values())
    # Three epochs of IMPALA cost far more than 64 frames of the game.
    assert rows["stock"]["time_shares"]["update"] > rows["stock"]["time_shares"]["game"]


def test_speed_is_compared_with_the_rows_own_baseline(monkeypatch, tmp_path):
    speeds = {"game": 10_000, "stock": 50, "default": 5000, "stock_lstm": 40, "impala_lstm": 120, "default_lstm": 4000}
    row = {"time_shares": {}, "peak_memory_mib": 1}
    monkeypatch.setattr(benchmark, "measure_in_fresh_process", lambda name, *_: {**row, "frames_per_second": speeds[name]})
    run_cli("bench", "--presets", "default", "impala_lstm", "default_lstm", "--json", tmp_path / "bench.json")
    rows = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert [rows[name]["speedup"] for name in speeds] == [200, 1, 100, 1, 3, 100]
    assert rows["default"]["share_of_limit"] == 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), [("paper", th.float32), ("paper_bfloat16", th.bfloat16)])
def test_only_the_bfloat16_rows_train_in_it(name, dtype, monkeypatch):
    seen, forward = [], ImpalaCNN.forward
    monkeypatch.setattr(ImpalaCNN, "forward", lambda *args: seen.append(forward(*args)) or seen[-1])
    benchmark._measure(name, 64, "cpu")
    assert {features.dtype for features in seen if features.requires_grad} == {dtype}


@pytest.mark.slow
def test_the_locators_warm_up_is_not_timed(monkeypatch):
    models, make_model = [], benchmark.make_model
    monkeypatch.setattr(benchmark, "make_model", lambda *args, **kw: models.append(make_model(*args, **kw)) or models[-1])
    monkeypatch.setattr(benchmark, "_FAST_RECIPE_ROLLOUTS", 1)
    benchmark._measure("general", 64, "cpu")
    (model,) = models
    assert model.num_timesteps == 2048 and model.policy.objectives[0].steps_warmed_up == 0


@pytest.mark.slow
def test_the_ceiling_row_runs_no_network_and_acting_is_timed_under_graphs(monkeypatch):
    monkeypatch.setattr(benchmark, "_FAST_RECIPE_ROLLOUTS", 1)
    with monkeypatch.context() as patch:
        calls = []
        forward = SymmetricCNN.forward
        patch.setattr(SymmetricCNN, "forward", lambda *args: calls.append(1) or forward(*args))
        # The one call is the warm-up.
        assert benchmark._measure("general_loop", 64, "cpu")["frames"] > 4000 and len(calls) == 1

    def replay(graph, *args):
        """As on a GPU, a graph of acting calls none of the policy's methods."""
        if graph.function.__name__ != "forward":
            return graph.function(*args)
        time.sleep(0.05)
        return th.zeros(128, dtype=th.long), th.zeros(128, 1), th.zeros(128)

    monkeypatch.setattr("sb3_fruitbot.ppo.graphs._DEVICE_TYPES", ("cpu",))
    monkeypatch.setattr(Graphed, "__call__", replay)
    row = benchmark._measure("default", 64, "cpu")
    assert row["time_shares"]["inference"] * row["seconds"] >= 16 * 0.05
