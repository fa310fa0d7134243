"""The tables as CSV, Markdown and LaTeX, and writing the report's files."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest

from sb3_fruitbot.report.formats.latex import to_latex
from sb3_fruitbot.report.formats.markdown import to_markdown
from sb3_fruitbot.report.formats.spreadsheet import to_csv
from sb3_fruitbot.report.tables.games import game_table
from sb3_fruitbot.report.tables.table import Cell, Table
from tests.helpers import run_cli
from tests.report.made_up_runs import SCORES, read_sections, write_run, write_study

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_games_table_has_a_caption_the_best_in_bold_and_normalised_means():
    write_study(a=SCORES[:2, :2], b=SCORES[:1, :2] + [0.1, 0], c=SCORES[:1, :1])
    table = game_table(*read_sections())
    latex = to_latex([table], "report_games")
    assert r"\caption{Final return on unseen levels, in easy mode with 200 training levels" in latex
    assert r"maze & \textbf{6.2}{\scriptsize$\pm$0.4} & 6.0 & n/a \\" in latex
    assert "\\midrule\nNorm. mean & \\textbf{0.200} & \\textbf{0.200} & n/a \\\\" in latex
    assert "| bigfish | 6.8 ± 2.8 | **8.8** | 4.9 |" in to_markdown([table])


def test_a_table_that_fits_no_page_is_continued_and_loses_no_cell():
    body = [[Cell(f"row{row}"), *(Cell(f"cell-{row}-{column}") for column in range(12))] for row in range(60)]
    latex = to_latex([Table("Many. More.", [Cell("key"), *[Cell("head")] * 12], body)], "my table")
    assert re.findall(r"\\caption\{(.*)\}", latex) == ["Many. More.", *["Many (continued)."] * 3]
    assert re.findall(r"\\label\{(.*)\}", latex) == ["tab:my-table", *(f"tab:my-table-{number}" for number in (2, 3, 4))]
    assert len(set(re.findall(r"cell-\d+-\d+", latex))) == 60 * 12 and latex.count("row59 ") == 2


def test_names_stay_text_in_markdown_and_latex():
    table = Table("", [Cell("λ 中")], [[Cell(r"[x](y) <b>|\input{z} 5%")]])
    assert to_markdown([table]).splitlines()[2] == r"| \[x\](y) \<b\>\|\\input{z} 5% |"
    latex = to_latex([table], "table")
    assert r"\textbar{}\textbackslash{}input\{z\} 5\% \\" in latex and r"$\lambda$ (U+4E2D) \\" in latex


def test_in_a_csv_formulas_stay_text_and_negative_scores_stay_numbers():
    formulas = ["=a", "-1+A1", "+cmd", "@x", " =1", "-1 ± 2+A1", "-1\n=2"]
    scores = ["-0.044", "-1e-05", "-1.40 ± 0.20", "-0.044 [-0.100, 0.020]"]
    Path("table.csv").write_text(to_csv(pd.DataFrame({"=a": formulas + scores})), "utf-8")
    assert pd.read_csv("table.csv")["'=a"].tolist() == [f"'{formula}" for formula in formulas] + scores


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["report_train_frames.svg", "report.html"])
def test_on_a_full_disk_the_earlier_report_is_kept_and_the_file_is_named(name):
    write_run("mine", "maze", 1, 0.5)
    run_cli("report", "runs", "--clips", 0)
    earlier = contents("report")
    write_run("mine", "maze", 2, 0.7)
    Path("report", f".{name}.partial").symlink_to("/dev/full")
    with pytest.raises(SystemExit, match=f"Cannot write report/{name}: No space left"):
        run_cli("report", "runs", "--clips", 0)
    assert contents("report") == earlier


def test_a_second_report_leaves_no_file_of_the_first_and_all_of_the_users(tiny_run):
    write_study(a=SCORES[:1, :2], b=SCORES[:1, :1])
    own = {"report_notes.md": b"mine", "report_games.csv.bak": b"mine", "report_worst_1_1.mp4": b"mine"}
    Path("report").mkdir()
    for name, content in own.items():
        Path("report", name).write_bytes(content)
    run_cli("report", "runs", "--clips", 0)
    assert {"report_aggregates_2.tex", "report_profiles.pdf"} < contents("report").keys()
    run_cli("report", tiny_run, "--clips", 2)
    assert "report_worst_1_2.gif" in contents("report")
    for folder in ("report", "new"):
        run_cli("report", tiny_run, "--clips", 1, "-o", folder)
    assert contents("report").keys() == contents("new").keys() | own.keys() and own.items() < contents("report").items()


@pytest.mark.parametrize("name", ["report.html", "report_games.tex", "report_profiles_3.png", "report_worst_1_1.gif"])
def test_a_users_file_with_a_reports_name_is_refused_before_the_drawing(name, monkeypatch):
    write_run("mine", "maze", 1, 0.5)
    Path("report").mkdir()
    Path("report", name).write_text("mine")
    monkeypatch.delattr("sb3_fruitbot.report.plots.plot_curves")
    with pytest.raises(SystemExit, match=f"report.{name} is in the way"):
        run_cli("report", "runs")
    assert contents("report") == {name: b"mine"}


@pytest.mark.parametrize("lists_its_files", [True, False])
def test_a_table_that_the_user_edited_is_kept(lists_its_files):
    write_run("mine", "maze", 1, 0.5)
    run_cli("report", "runs", "--clips", 0)
    page, table = Path("report/report.html"), Path("report/report_games.tex")
    if not lists_its_files:
        page.write_bytes(re.sub(rb'<meta name="sb3-fruitbot-files".*', b"", page.read_bytes()))
    table.write_text("edited")
    os.utime(table, (page.stat().st_mtime + 3600,) * 2)
    with pytest.raises(SystemExit, match=r"report_games\.tex is in the way"):
        run_cli("report", "runs", "--clips", 0)
    assert table.read_text() == "edited"
    table.unlink()
    run_cli("report", "runs", "--clips", 0)
    assert "maze" in table.read_text()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
