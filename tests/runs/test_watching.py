import io
import sys

import pandas as pd
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sb3_fruitbot import train
from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.runs import evaluation_plan
from sb3_fruitbot.runs.progress_line import ProgressLine
from sb3_fruitbot.sweeps.schedule import describe_sweep
from tests.helpers import TINY_SIZES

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
