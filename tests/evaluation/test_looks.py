"""Scoring a model under changes to how its game looks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sb3_fruitbot import TemperaturePlayer, compare, evaluate, read_runs, record, train
from sb3_fruitbot.envs.looks import STANDARD_LOOKS
from tests.envs.test_own_envs import Catch
from tests.helpers import TINY_SIZES, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")
AGENT = "pretrained-starpilot"


def unchanged(frame):
    assert frame.shape == (64, 64, 3)
    return frame


def black(frame):
    frame[:] = 0
    return frame


def test_each_standard_look_changes_the_play_of_the_same_levels():
    # An agent that is sure of its moves would not show a small change.
    result = evaluate("pretrained-leaper", num_levels=4, looks="all", player=TemperaturePlayer(3))
    assert list(result.looks) == list(STANDARD_LOOKS) == list(result.to_dict()["looks"])
    for score in result.looks.values():
        assert [episode.level for episode in score.episodes] == [200, 201, 202, 203]
        assert score.label == "unseen" and score.episodes != result.episodes


def test_a_function_on_frames_keeps_the_models_wrappers():
    result = evaluate(AGENT, levels=[200, 203], looks=[unchanged, black])
    assert result.looks["unchanged"].episodes == result.episodes
    assert result.looks["black"].mean_return < result.mean_return / 3


def test_noise_depends_only_on_the_level():
    alone, in_a_range = (
        evaluate("pretrained-leaper", looks="noise", **each) for each in ({"levels": [202]}, {"num_levels": 3})
    )
    assert alone.looks["noise"].episodes == in_a_range.looks["noise"].episodes[2:]


def test_compare_and_record_take_the_same():
    comparison = compare("pretrained-leaper", "pretrained-leaper", num_levels=2, looks="dark", players=(None, False))
    scored = evaluate("pretrained-leaper", num_levels=2, looks="dark").looks["dark"]
    assert comparison.looks["dark"].first.episodes == scored.episodes and "With the look dark: A " in str(comparison)
    video = record("pretrained-leaper", "clip.gif", looks=["dark", "grey"], frames_dir="frames")
    assert video.episodes[0] == scored.episodes[0]
    dark, grey = (np.array(Image.open(f"frames/level200_{name}_0000.png"))[50:] for name in ("dark", "grey"))
    assert dark.max() <= 127 and (grey == grey[..., :1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"looks": "noize"}, "look 'noize'.*noise"),
        ({"looks": lambda frame: frame / 255}, "must return a frame like the one that it is given"),
        ({"looks": [lambda frame: frame, lambda frame: frame]}, "Two looks are named lambda"),
        ({"wrap_env": lambda env: env}, "wrap_env takes the place of all the model's own wrappers.*use looks"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate("pretrained-leaper", num_levels=1, **options)


def test_a_run_is_scored_under_the_looks_of_its_entry_and_the_report_shows_them():
    run = train(Catch, frames=128, overrides=TINY_SIZES | {"evaluation.looks": "all"}, verbose=0)
    names = ["other_colours", "grey", "dark", "noise"]
    assert list(run.scores.looks) == names
    assert read_runs("logs")["look"].tolist() == ["as trained", *names]
    run_cli("report", "logs", "--clips", 0)
    returns = pd.read_csv("report/report_looks.csv").set_index("look")["return"]
    assert returns["dark"] == run.scores.looks["dark"].mean_return and Path("report/report_looks.pdf").is_file()
