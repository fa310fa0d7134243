from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from stable_baselines3 import PPO

from sb3_fruitbot import evaluate, make_procgen_vec_env
from tests.helpers import TINY_IMPALA, run_cli

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_mp4_and_pngs_show_the_evaluated_episode(tiny_run):
    (episode,) = evaluate(tiny_run, start_level=205, num_levels=1).episodes
    run_cli("record", tiny_run, "--levels", 205, "--frames-dir", "frames")
    with av.open("fruitbot.mp4") as video:
        frames = list(video.decode())
        assert (len(frames), video.duration / 1e6) == pytest.approx((episode.frames, episode.frames / 15), abs=0.01)
        assert frames[0].to_ndarray(format="rgb24").std() > 5
    env = make_procgen_vec_env(start_level=205, num_levels=1)
    env.reset()
    last_frame = env.step(np.array([episode.actions[:-1]]))[0][0]
    # The caption covers the top rows.
    assert np.array_equal(np.asarray(Image.open(max(Path("frames").iterdir())))[::6, ::6][8:], last_frame[8:])


def test_gif_of_best_and_worst_runs_at_the_games_speed(tiny_run, capsys):
    episodes = sorted(evaluate(tiny_run, num_levels=5).episodes, key=lambda episode: episode.score)
    run_cli("record", tiny_run, "--num-levels", 5, "--best", 1, "--worst", 1, "-o", "out.gif")
    filmed = [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()[:2]]
    assert filmed == [f"Level {episodes[-1].level}", f"Level {episodes[0].level}"]
    with Image.open("out.gif") as gif:
        milliseconds = sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif))
    assert milliseconds == pytest.approx((episodes[0].frames + episodes[-1].frames) * 1000 / 15, abs=10)


@pytest.mark.parametrize("head", ["fc", "gmm"])
def test_panel_shows_a_density_for_a_mixture_critic(head):
    PPO(
        "ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=64, policy_kwargs={**TINY_IMPALA, "value_head": head}, seed=0
    ).save("model")
    run_cli("record", "model.zip", "--panel", "--frames-dir", "frames")
    panel = np.asarray(Image.open("frames/level200_0000.png"))[:, 384:]
    highlighted = (panel == (0xF2, 0xA3, 0x3C)).all(axis=2)
    assert highlighted[:240].any() and highlighted[270:].any() == (head == "gmm")


def test_unknown_format_is_refused(tiny_run):
    with pytest.raises(SystemExit, match=r"\.mp4, \.gif"):
        run_cli("record", tiny_run, "-o", "out.avi")


def test_a_gif_that_is_too_long_is_refused_before_anything_is_drawn(tiny_run, monkeypatch):
    monkeypatch.setattr("sb3_fruitbot.evaluation.video.MAX_GIF_FRAMES", 10)
    with pytest.raises(SystemExit, match="10 frames at most"):
        run_cli("record", tiny_run, "-o", "out.gif", "--frames-dir", "frames")
    assert not list(Path("frames").iterdir())
