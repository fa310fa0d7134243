import io
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_fruitbot import train
from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.runs import evaluation_plan
from sb3_fruitbot.runs.progress_line import ProgressLine
from sb3_fruitbot.sweeps.schedule import describe_sweep
from tests.helpers import TINY_SIZES, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_a_terminal_gets_one_line_that_is_redrawn(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    line = ProgressLine()
    line.write({"time/game_frames": 1000, "eval/mean_reward": 1.5}, {})
    line.write({"time/game_frames": 2000}, {})
    line.close()
    assert [part.strip(" ") for part in capsys.readouterr().out.split("\r")][1] == "1,000 frames | validation 1.50"
    line.write({}, {})
    assert capsys.readouterr().out.strip() == "2,000 frames | validation 1.50"


def test_a_run_validates_early_and_stands_beside_the_paper_in_the_console_and_tensorboard(monkeypatch, capsys):
    monkeypatch.setattr(evaluation_plan, "_FRAMES_PER_VALIDATION", 4096)
    monkeypatch.setattr(reference, "paper_curve", lambda _: pd.DataFrame({"frames": [0, 9999], "train": [7, 7]}))
    run = train(frames=1536, overrides=TINY_SIZES | {"evaluation": {"test_episodes": 2}}, tensorboard_log="tb", seed=1)
    assert capsys.readouterr().out.count("| paper 7.00\n") == 3

    board = EventAccumulator("tb/fruitbot/PPO_1").Reload()
    assert [event.step for event in board.Images("eval/clip")] == [64, 256, 384]
    assert Image.open(io.BytesIO(board.Images("eval/clip")[0].encoded_image_string)).n_frames > 5
    assert b'"gamma": 0.93' in board.Tensors("settings/text_summary")[0].tensor_proto.string_val[0]
    last = {tag: board.Scalars(tag)[-1].value for tag in board.Tags()["scalars"]}
    assert last["eval/gap"] == pytest.approx(last["rollout/ep_rew_mean"] - last["eval/mean_reward"])
    assert last["rollout/completion_rate"] == last["eval/completion_rate"] == 0 and "eval/mean_ep_length" not in last

    summary = describe_sweep(run.folder.parent, [run.folder.name, "waiting"], n_done=1, n_runs=6, seconds=60).splitlines()
    assert (
        summary[0] == "1 of 6 runs are done, about 0:02:00 left" and f"validation {last['eval/mean_reward']:.2f}" in summary[1]
    )


def test_the_line_drops_the_paper_where_its_curve_ends(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    line = ProgressLine()
    line.write({"time/game_frames": 1000, "paper/ep_rew_mean": 7}, {})
    line.write({"time/game_frames": 2000}, {})
    assert capsys.readouterr().out.split("\r")[-1].strip() == "2,000 frames"


@pytest.mark.parametrize("start", ["fine_tune", "resume"])
@pytest.mark.parametrize("start_level", [0, 1000])
def test_a_runs_figures_tell_its_own_training_from_the_earlier(start, start_level, tiny_run, monkeypatch, capsys):
    curve = pd.DataFrame({"frames": [0, 9999], "train": [7, 7]})
    earlier = saved(tiny_run / "fruitbot.zip").run.frames
    monkeypatch.setattr(reference, "paper_curve", lambda _: curve)
    overrides = TINY_SIZES | {"env_kwargs.start_level": start_level}
    run = train(**{start: tiny_run}, frames=512, overrides=overrides, seed=1)
    printed = capsys.readouterr().out
    new_frames = run.record.frames - earlier
    assert 400 < new_frames <= 512
    assert f"Trained on {new_frames} game frames in" in printed and f"the model has had {run.record.frames:,}" in printed
    assert re.search(r"^50% \| 2\d\d new frames \| 1,\d+ frames in all", printed, re.MULTILINE)
    # The paper's model has had no training on other levels.
    assert ("paper 7.00" in printed) == (start_level == 0)
    episodes = run.model.ep_info_buffer
    if start_level:
        assert all(episode["level_seed"] >= start_level for episode in episodes)


def test_early_validations_are_announced_only_if_they_are_still_to_come(monkeypatch, capsys):
    monkeypatch.setattr(evaluation_plan, "_FRAMES_PER_VALIDATION", 512)
    run = train("snake", frames=192, overrides=TINY_SIZES | {"evaluation": {"test_episodes": 1}}, seed=1)
    assert "twice early on" in capsys.readouterr().out
    train(resume=run, frames=64)
    assert "early on" not in capsys.readouterr().out


def test_a_resumed_sweep_estimates_its_time_from_what_it_has_done_since():
    Path("a").mkdir()
    Path("a/progress.csv").write_text("time/percent_done\n75\n")
    assert "about 0:01:00 left" in describe_sweep(Path(), ["a"], n_done=0, n_runs=1, seconds=60, done_before=0.5)
