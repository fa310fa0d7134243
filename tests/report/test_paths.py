"""A report does not say where files lie."""

import re
from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot.report.paths import hide_paths, name_folders
from tests.helpers import run_cli
from tests.report.made_up_runs import write_run


def test_no_file_of_a_report_holds_an_absolute_path(in_tmp_path, monkeypatch):
    home = in_tmp_path / "lovelace"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    for name in ("a", "b"):
        model = home / name / "maze.zip"
        callback = [{f"mine.Log(path={str(home)!r})": {"files": [str(model)]}}]
        (home / name).mkdir(parents=True)
        write_run(f"fine_tune={home}, wide", "maze", 1, 0.5, fine_tune=str(model), callback=callback).rename(
            home / name / "seed1"
        )
    run_cli("report", home, "--clips", 0)
    for path in Path("report").iterdir():
        assert not re.search(rb"lovelace|pytest|test.{1,2}no.{1,2}file", path.read_bytes()), path
    runs = pd.read_csv("report/report_runs.csv")
    assert runs["run"].tolist() == ["a/seed1", "b/seed1"] and runs["group"].nunique() == 2


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/data/ada/a,b/maze.zip", ".../maze.zip"),
        ("/home/ada", ".../"),
        ("/Users/Ada O'Neil/my runs/", ".../my runs"),
        ("C:\\Users\\ada\\maze.zip", ".../maze.zip"),
        ("\\\\server\\ada\\maze.zip", ".../maze.zip"),
        ("../../home/ada/maze.zip", ".../maze.zip"),
        ("sqlite:////home/ada/study.db", "sqlite:.../study.db"),
        ("Load(a='C:\\\\Users\\\\ada\\\\x', b='/home/ada/y')", "Load(a='.../x', b='.../y')"),
        ("fine_tune=/home/ada/maze.zip, gamma=0.9", "fine_tune=.../maze.zip, gamma=0.9"),
        *[(text, text) for text in ("runs/general", "ALE/Pong-v5", "https://example.org/a", "1 / 2", "~/maze.zip")],
    ],
)
def test_a_path_is_shown_by_its_last_part(text, shown):
    assert re.sub(r" #[0-9a-f]{6}", "", hide_paths(text)) == shown


def test_a_folders_name_has_no_home_in_it():
    names = {
        "/home/ada/run": "run",
        "/data/run": "data/run",
        "/home/ada": "~",
        "/logs/fine_tune=home_ada_a.zip/seed1": "fine_tune=...a.zip/seed1",
        "/logs/fine_tune=home_ada_b.zip/seed1": "fine_tune=...b.zip/seed1",
    }
    assert name_folders(list(map(Path, names))) == {Path(folder): name for folder, name in names.items()}
