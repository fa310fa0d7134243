from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from stable_baselines3 import PPO

from sb3_fruitbot import evaluate, make_procgen_vec_env, record, train
from sb3_fruitbot.evaluation.trained_model import TrainedModel
from sb3_fruitbot.outputs.recording import Take
from sb3_fruitbot.outputs.saliency import measure_saliency
from tests.helpers import TINY_IMPALA, TINY_SIZES, needs_full_disk, run_cli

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
@pytest.mark.slow
def test_panel_shows_a_density_for_a_mixture_critic(head):
    PPO(
        "ProcgenCnnPolicy", make_procgen_vec_env(), n_steps=64, policy_kwargs={**TINY_IMPALA, "value_head": head}, seed=0
    ).save("model")
    run_cli("record", "model.zip", "--panel", "--frames-dir", "frames")
    panel = np.asarray(Image.open("frames/level200_0000.png"))[:, 384:]
    highlighted = (panel == (0xF2, 0xA3, 0x3C)).all(axis=2)
    assert highlighted[:240].any() and highlighted[270:].any() == (head == "gmm")


def test_the_panel_comes_with_a_ring_where_the_agent_thinks_that_it_is():
    trained = TrainedModel.open(train("maze", frames=128, overrides=TINY_SIZES, verbose=0))
    take = Take.play(trained.agent, trained.requested(200, 1), seed=0, deterministic=False, saliency=False)
    with_panel, without = (np.asarray(next(take.pictures(panel)))[:, :384] for panel in (True, False))
    ring = np.argwhere((with_panel != without).any(axis=2))
    np.testing.assert_allclose(ring.mean(axis=0)[::-1], 384 * take.decisions[0].player_at[0], atol=6)


def test_unknown_format_is_refused(tiny_run):
    with pytest.raises(SystemExit, match=r"\.mp4, \.gif"):
        run_cli("record", tiny_run, "-o", "out.avi")


def test_a_gif_that_is_too_long_is_refused_before_anything_is_drawn(tiny_run, monkeypatch):
    monkeypatch.setattr("sb3_fruitbot.outputs.video.MAX_GIF_FRAMES", 10)
    with pytest.raises(SystemExit, match="10 frames at most"):
        run_cli("record", tiny_run, "-o", "out.gif", "--frames-dir", "frames")
    assert not list(Path("frames").iterdir())


def test_saliency_marks_the_patch_that_the_action_depends_on():
    image = np.zeros((64, 64, 3), np.uint8)
    image[8:12, 20:24] = 255

    def probabilities(images):
        return np.where(images[:, 9, 21, :1] > 0, [0.9, 0.1], [0.5, 0.5])

    saliency = measure_saliency(image, probabilities)
    assert np.argwhere(saliency).tolist() == [[2, 5]] and saliency.max() == pytest.approx(0.4)


@pytest.mark.parametrize("name", ["gmm", "lstm"])
def test_saliency_tints_the_video_and_leaves_the_episode_alone(name, monkeypatch):
    # These models have barely trained, so little depends on the frame.
    monkeypatch.setattr("sb3_fruitbot.outputs.saliency._CLEAR_CHANGE", 1e-9)
    model = Path(__file__).parents[1] / "data/format1/runs" / name
    plain, tinted = (record(model, f"{flag}.gif", saliency=flag, frames_dir=str(flag)) for flag in (False, True))
    first, second = (np.asarray(Image.open(f"{flag}/level200_0020.png"), int) for flag in (False, True))
    assert plain.episodes == tinted.episodes and (second - first)[..., 0].max() > 0 >= (second - first)[..., 1].max()
    assert tinted._repr_html_().startswith('<img src="data:image/gif;base64,R0lGOD')


def test_the_planners_panel_shows_the_route_that_it_then_takes():
    trained = TrainedModel.open("pretrained")
    take = Take.play(trained.agent, trained.requested(200, 1), seed=0, deterministic=True, saliency=False)
    moves = [(decision.route[1][0] - decision.route[0][0], decision.actions[0] - 3) for decision in take.decisions[::4]]
    assert (
        all(shift * move >= 0 and (shift == 0 or move) for shift, move in moves) and sum(shift != 0 for shift, _ in moves) > 10
    )
    assert take.decisions[0].values is None
    assert (np.asarray(next(take.pictures(panel=True)))[250:, 384:] == (0xF2, 0xA3, 0x3C)).all(axis=2).sum() > 150


@needs_full_disk
@pytest.mark.parametrize("name", ["clip.mp4", "clip.gif", "frames/level200_0000.png"])
def test_a_full_disk_is_one_line_and_spares_the_earlier_file(tiny_run, in_tmp_path, name, capfd):
    path = Path(name)
    output = ("--frames-dir" if path.suffix == ".png" else "-o", path.parts[0])
    run_cli("record", tiny_run, *output, "--panel")
    earlier = path.read_bytes()
    path.with_name(f".{path.name}.partial").symlink_to("/dev/full")
    with pytest.raises(SystemExit, match=f"Cannot write .*{path.name}: No space left"):
        run_cli("record", tiny_run, *output)
    assert path.read_bytes() == earlier and "Traceback" not in capfd.readouterr().err


def test_a_panel_is_drawn_on_a_game_that_the_training_wrappers_do_not_suit(in_tmp_path):
    run_cli("record", "pretrained-ppo", "--on-game", "starpilot", "--panel")
    assert Path("starpilot.mp4").stat().st_size > 1000
