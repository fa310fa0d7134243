"""An output replaces an earlier one of its own kind, and no other file."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from sb3_fruitbot import evaluate, record
from tests.helpers import run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(*arguments, message="is in the way"):
    before = contents()
    with pytest.raises(SystemExit, match=message):
        run_cli(*arguments)
    assert contents() == before


@pytest.fixture
def run(tiny_run):
    return shutil.copytree(tiny_run, Path("run"))


@pytest.fixture
def no_playing(monkeypatch):
    monkeypatch.delattr("sb3_fruitbot.evaluation.playing.Memory")


@pytest.mark.parametrize("flag", ["--json", "--csv"])
@pytest.mark.parametrize("name", ["scores.json", "best_model.zip", "run.json", "progress.csv", "0.monitor.csv"])
def test_evaluate_spares_a_runs_files(run, flag, name, no_playing):
    assert_refused("evaluate", run, "--random", flag, run / name, message=f"{name} is (in the way|for the run's own)")


def test_evaluate_does_not_make_a_run_look_finished(run, no_playing):
    (run / "scores.json").unlink()
    assert_refused("evaluate", run, "--json", run / "scores.json", message="only the run writes")


def test_an_evaluation_replaces_only_its_own_kind(run):
    Path("scores.json").touch()
    for count in (1, 2):
        result = evaluate(run, num_levels=count)
        result.save_json("scores.json")
        result.save_csv("new/episodes.csv")
    assert json.loads(Path("scores.json").read_text())["n_episodes"] == 2
    assert len(Path("new/episodes.csv").read_text().splitlines()) == 3

    before = contents()
    for save, path in [
        (result.save_json, "new/episodes.csv"),
        (result.save_json, run / "scores.json"),
        (result.save_csv, "scores.json"),
    ]:
        with pytest.raises(ValueError, match=Path(path).name):
            save(path)
    assert contents() == before


@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_the_studys_evaluation_spares_a_users_file(run, suffix, no_playing):
    (run / f"fruitbot_eval_easy_start0_levels0_frames1_seed0.{suffix}").write_text("mine")
    assert_refused("study", "--eval", "--model_loc", run, "--num_timesteps", 1)


def test_the_study_spares_a_users_hyperparameters():
    Path("hyperparams.yml").write_text("fruitbot: {}")
    assert_refused("study", "--results_loc", ".", "--num_envs", 1, "--num_timesteps", 1)


def test_bench_replaces_only_its_own_figures(monkeypatch):
    row = {"time_shares": {}, "peak_memory_mib": 1, "frames_per_second": 1}
    monkeypatch.setattr("sb3_fruitbot.benchmark.measure_in_fresh_process", lambda *_: dict(row))
    for preset in ("default", "best"):
        run_cli("bench", "--presets", preset, "--json", "bench.json")
    assert "best" in json.loads(Path("bench.json").read_text())["rows"]
    Path("mine.json").write_text('{"rows": []}')
    assert_refused("bench", "--json", "mine.json")


@pytest.mark.parametrize("name", ["clip.gif", "clip.mp4"])
def test_a_recording_replaces_an_earlier_one_with_all_its_frames(tiny_run, name):
    Path("frames").mkdir()
    Path("frames/cover.png").write_text("mine")
    record(tiny_run, name, levels=[200], frames_dir="frames")
    first = Path(name).read_bytes()
    (episode,) = record(tiny_run, name, levels=[201], frames_dir="frames").episodes
    frames = [f"level201_{index:04}.png" for index in range(episode.frames)]
    assert sorted(path.name for path in Path("frames").iterdir()) == ["cover.png", *frames]
    assert Path(name).read_bytes() != first


def test_a_recording_spares_a_users_video_and_pictures(tiny_run, monkeypatch):
    video = record(tiny_run, "holiday.mp4").path
    video.write_bytes(video.read_bytes().replace(b"sb3-fruitbot", b"a camcorder."))
    for name in ("holiday.gif", "level7_0001.png"):
        Image.new("RGB", (4, 4)).save(name)
    monkeypatch.delattr("sb3_fruitbot.evaluation.playing.Memory")
    for output in (("-o", "holiday.mp4"), ("-o", "holiday.gif"), ("--frames-dir", ".")):
        assert_refused("record", tiny_run, *output)
