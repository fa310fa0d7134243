"""Whatever is wrong with one run's files, the report on the others is written, and a warning names the file."""

import json
import shutil
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sb3_fruitbot.report import files, page
from sb3_fruitbot.report.runs import find_runs
from sb3_fruitbot.storage.record import RunRecord
from tests.helpers import run_cli

DATA = Path(__file__).parents[1] / "data"
RUNS = ["format1/runs/default", "format1/runs/dqn", "d8ab2cf/runs/fine_tuned", "d8ab2cf/runs/own_env"]
WRONG = [None, True, -1, 0, 10**30, 10**400, 0.5, 1e308, float("nan"), "", "text", "/a/b", "\ud800", [], {}]
WRONG += [[1], [[]], [None, {}], [[], {"a": 1}], {"a": []}, {"a": 1, "b": 2}, [["maze", "easy", "x", 10**30]]]
WRONG_TEXT = ["", "nan", "inf", "-inf", "-1", "0", "1e308", "text", '"', "1,2", "\0", "\xff"]


def places(value, path=()):
    """The keys that lead to each value at any depth. A long list is stood for by its first item."""
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from places(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value if len(value) <= 4 else value[:1]):
            yield from places(item, (*path, index))


def replaced(value, path, new):
    if not path:
        return new
    value[path[0]] = replaced(value[path[0]], path[1:], new)
    return value


def damage(file, draw):
    if file.suffix == ".json":
        content = json.loads(file.read_text())
        place = draw(st.sampled_from(list(places(content))))
        file.write_text(json.dumps(replaced(content, place, draw(st.sampled_from(WRONG)))))
        return
    table = pd.read_csv(file, dtype=str)
    read = table.filter(regex="game_frames|run_seconds|ep_rew_mean|eval/mean_reward")
    table.loc[draw(st.sampled_from(table.index.tolist())), draw(st.sampled_from(read.columns.tolist()))] = "WRONG"
    file.write_text(table.to_csv(index=False).replace("WRONG", draw(st.sampled_from(WRONG_TEXT))), "latin-1")


@pytest.mark.parametrize(
    ("name", "record_format"), [("run.json", 1), ("run.json", 2), ("scores.json", 1), ("progress.csv", 1)]
)
@settings(max_examples=25, suppress_health_check=[HealthCheck.too_slow])
@given(run=st.sampled_from(RUNS), data=st.data())
def test_a_wrong_value_anywhere_costs_that_run_at_most(name, record_format, run, data):
    with tempfile.TemporaryDirectory() as parent:
        folder = shutil.copytree(DATA / run, Path(parent, "damaged"), ignore=shutil.ignore_patterns("*.zip", "*.pkl"))
        record = json.loads((folder / "run.json").read_text())
        (folder / "run.json").write_text(json.dumps({**record, "run_id": "another", "seed": 99}))
        if record_format == 2:
            RunRecord.read(folder).write(folder)
        damage(folder / name, data.draw)

        # Rendering the figures would take nearly all the time.
        with warnings.catch_warnings(record=True) as caught, mock.patch.object(files, "render", return_value=b""):
            warnings.simplefilter("always")
            runs = find_runs([DATA / run, folder])
            page.write_report(runs, Path(parent, "report.html"), n_clips=0, published=True)
        assert Path(parent, "report.html").is_file()
        assert len(runs) == 2 or str(caught[0].message).startswith(str(folder / name))


@pytest.mark.parametrize("episodes", [3, [[]], [{"return": 0, "frames": 1, "level": 200, "actions": [10**30]}]])
def test_damaged_episodes_cost_only_the_clips(tiny_run, in_tmp_path, episodes):
    scores = shutil.copytree(tiny_run, Path("run")) / "scores.json"
    scores.write_text(json.dumps({**json.loads(scores.read_text()), "episodes": episodes}))
    with pytest.warns(UserWarning, match="no clips of run"):
        run_cli("report", "run")
    assert Path("report/report.html").is_file()
