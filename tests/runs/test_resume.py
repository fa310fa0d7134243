import errno
import json
import os
import shutil
import signal
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results

from sb3_fruitbot import evaluate, train
from sb3_fruitbot.common.files import claim_numbered_folder
from sb3_fruitbot.evaluation.evaluate import Evaluator
from sb3_fruitbot.ppo.update import PPOUpdate
from sb3_fruitbot.storage.finding import newest_model
from tests.helpers import TINY_RUN, TINY_SIZES, needs_full_disk, run_zoo, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FIRST, SECOND = Path("logs/ppo/fruitbot_1"), Path("logs/ppo/fruitbot_2")
RESUME = ("train", "--env", "fruitbot", "--eval-episodes", 4, "--eval-freq", 128, "-i")


def at_update(monkeypatch, steps, action):
    update = PPOUpdate.train

    def update_with_action(model):
        if model.num_timesteps == steps:
            action(model)
        update(model)

    monkeypatch.setattr(PPOUpdate, "train", update_with_action)


def test_checkpoint_resumes_everything():
    run_zoo("train", *TINY_RUN, "normalize:dict(norm_obs=False)", "--save-freq", 128, "--eval-freq", 128)
    checkpoint = saved(FIRST / "rl_model_128_steps.zip")
    run_zoo(*RESUME, FIRST / "rl_model_128_steps.zip")

    first, second = (pd.read_csv(folder / "progress.csv") for folder in (FIRST, SECOND))
    assert second["time/total_timesteps"].tolist() == [64, 128, 192, 256]
    assert second["train/learning_rate"].tolist() == first["train/learning_rate"].tolist()
    assert second[first.columns][:2].equals(first[:2]) and second["time/game_frames"].diff().min() > 200
    with np.load(SECOND / "evaluations.npz") as validations:
        assert validations["timesteps"].tolist() == [128, 256]

    final, whole = (saved(folder / "fruitbot.zip").run for folder in (SECOND, FIRST))
    assert final.reward_statistics[2] == pytest.approx(whole.reward_statistics[2])
    assert final.best_score >= whole.best_score and (SECOND / "best_model.zip").exists()
    assert len(load_results(str(SECOND))) == final.episodes >= checkpoint.run.episodes > 0
    steps_taken = [
        PPO.load(folder / "fruitbot.zip").policy.optimizer.state_dict()["state"][0]["step"] for folder in (FIRST, SECOND)
    ]
    assert steps_taken[0] == steps_taken[1]


def test_levels_of_earlier_training_are_never_called_unseen(tiny_run):
    shutil.copy(tiny_run / "fruitbot.zip", "alone.zip")
    run_zoo(*RESUME, "alone.zip", "-n", 64, "--env-kwargs", "start_level:5000")
    assert saved(FIRST / "fruitbot.zip").steps == 256 + 64
    assert evaluate(FIRST, start_level=0, num_levels=1).scores[0].label == "requested"


@pytest.mark.parametrize(("signal_number", "during"), [(signal.SIGINT, "update"), (signal.SIGTERM, "rollout")])
def test_stop_signal_saves_first(monkeypatch, signal_number, during):
    def send_signal(*_):
        os.kill(os.getpid(), signal_number)

    def send_signal_on_next_step(model):
        model.policy.register_forward_hook(send_signal)

    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        at_update(patch, 128, send_signal if during == "update" else send_signal_on_next_step)
        run_zoo("train", *TINY_RUN)
    stopped = saved(FIRST / "fruitbot.zip")
    assert (stop.value.code, stopped.steps, stopped.steps_left) == (128 + signal_number, 128, 128)
    assert stopped.run.frames == pd.read_csv(FIRST / "progress.csv")["time/game_frames"].max()
    run_zoo(*RESUME, FIRST / "fruitbot.zip")
    assert pd.read_csv(SECOND / "progress.csv")["time/total_timesteps"].tolist() == [64, 128, 192, 256]


def test_full_disk_leaves_earlier_checkpoints_whole(monkeypatch):
    def write_half(model, file, *_, **__):
        file.write(b"PK half a zip")
        raise OSError(errno.ENOSPC, "No space left on device")

    at_update(monkeypatch, 192, lambda _: monkeypatch.setattr(PPO, "save", write_half))
    with pytest.raises(SystemExit, match="No space left"):
        run_zoo("train", *TINY_RUN, "--save-freq", 64)
    assert sorted(saved(path).steps for path in FIRST.glob("*.zip")) == [64, 128, 128]


@pytest.mark.parametrize(
    "spoil",
    [lambda model: model.rollout_buffer.returns.fill(np.inf), lambda model: model.policy.action_net.bias.data.fill_(np.nan)],
    ids=["returns", "weights"],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_non_finite_loss_keeps_the_last_good_checkpoint(monkeypatch, spoil):
    at_update(monkeypatch, 192, spoil)
    with pytest.raises(SystemExit, match="not finite at step 192"):
        run_zoo("train", *TINY_RUN, "--save-freq", 64)
    newest = saved(newest_model(FIRST))
    assert newest.steps == 128 and all(th.isfinite(parameter).all() for parameter in newest.policy.parameters())


def test_a_run_stopped_in_its_final_scoring_is_only_scored(monkeypatch, tiny_run):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        final_tests = Evaluator.test
        patch.setattr(Evaluator, "test", lambda *args: os.kill(os.getpid(), signal.SIGINT) or final_tests(*args))
        run_zoo("train", *TINY_RUN, "--eval-freq", 128)
    run_zoo(*RESUME, FIRST / "fruitbot.zip")
    assert saved(SECOND / "fruitbot.zip").steps == 256
    assert (SECOND / "scores.json").read_text() == (tiny_run / "scores.json").read_text()


@pytest.mark.parametrize("moment", ["update", "validate"])
def test_a_run_stopped_at_its_last_step_is_still_validated(monkeypatch, moment):
    def stop(*_):
        os.kill(os.getpid(), signal.SIGTERM)

    call = {"frames": 1024, "folder": "run", "overrides": TINY_SIZES | {"evaluation.every": 1000}, "verbose": 0}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if moment == "update":
            at_update(patch, 256, stop)
        else:
            validation = Evaluator.validate
            patch.setattr(Evaluator, "validate", lambda *args: stop() or validation(*args))
        train(**call)
    run = train(**call)
    progress = pd.read_csv("run/progress.csv")
    assert progress["time/total_timesteps"].tolist() == [64, 128, 192, 256] and progress["eval/mean_reward"].notna().sum() == 1
    assert saved("run/best_model.zip").steps == 256 and run.scores.train_frames == progress["time/game_frames"].max()


@needs_full_disk
def test_a_full_disk_at_the_last_save_is_one_line(monkeypatch):
    at_update(monkeypatch, 256, lambda _: (FIRST / ".fruitbot.zip.partial").symlink_to("/dev/full"))
    with pytest.raises(SystemExit, match=r"Cannot write .*fruitbot\.zip: No space left"):
        run_zoo("train", *TINY_RUN, "--eval-freq", -1)
    assert {path.name: saved(path).steps for path in FIRST.glob("*.zip*")} == {"checkpoint.zip": 256}


def test_commands_that_start_at_once_get_a_folder_each():
    from rl_zoo3.train import ExperimentManager

    entry = TINY_SIZES | {"n_timesteps": 64}
    managers = [ExperimentManager(Namespace(), "ppo", "fruitbot", "logs", hyperparams=entry, seed=seed) for seed in (1, 2)]
    assert managers[0].save_path == managers[1].save_path
    for manager in managers:
        manager.setup_experiment()
    assert [json.loads((folder / "run.json").read_text())["seed"] for folder in (FIRST, SECOND)] == [1, 2]
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim_numbered_folder, [Path("many")] * 64, ["run"] * 64))) == 64
