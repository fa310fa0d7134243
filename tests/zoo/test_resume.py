import errno
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch as th
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import load_results

from sb3_fruitbot import evaluate
from sb3_fruitbot.runs.models import SavedModel, newest_model
from sb3_fruitbot.training.update import PPOUpdate
from tests.helpers import TINY_RUN, run_zoo

pytestmark = pytest.mark.usefixtures("in_tmp_path")
FIRST, SECOND = Path("logs/ppo/fruitbot_1"), Path("logs/ppo/fruitbot_2")
RESUME = ("train", "--env", "fruitbot", "--eval-episodes", 4, "--eval-freq", 128, "-i")


def at_update(monkeypatch, steps, action):
    run = PPOUpdate.run

    def run_with_action(update):
        if update.model.num_timesteps == steps:
            action(update.model)
        run(update)

    monkeypatch.setattr(PPOUpdate, "run", run_with_action)


def test_checkpoint_resumes_everything():
    run_zoo("train", *TINY_RUN, "normalize:dict(norm_obs=False)", "--save-freq", 128, "--eval-freq", 128)
    checkpoint = SavedModel.load(FIRST / "rl_model_128_steps.zip")
    run_zoo(*RESUME, FIRST / "rl_model_128_steps.zip")

    first, second = (pd.read_csv(folder / "progress.csv") for folder in (FIRST, SECOND))
    assert second["time/total_timesteps"].tolist() == [64, 128, 192, 256]
    assert second["train/learning_rate"].tolist() == first["train/learning_rate"].tolist()
    assert second[:2].equals(first[:2]) and second["time/game_frames"].diff().min() > 200
    with np.load(SECOND / "evaluations.npz") as validations:
        assert validations["timesteps"].tolist() == [128, 256]

    final, whole = (SavedModel.load(folder / "fruitbot.zip").run for folder in (SECOND, FIRST))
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
    assert SavedModel.load(FIRST / "fruitbot.zip").steps == 256 + 64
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
    saved = SavedModel.load(FIRST / "fruitbot.zip")
    assert (stop.value.code, saved.steps, saved.steps_left) == (128 + signal_number, 128, 128)
    assert saved.run.frames == pd.read_csv(FIRST / "progress.csv")["time/game_frames"].max()
    run_zoo(*RESUME, FIRST / "fruitbot.zip")
    assert pd.read_csv(SECOND / "progress.csv")["time/total_timesteps"].tolist() == [64, 128, 192, 256]


def test_full_disk_leaves_earlier_checkpoints_whole(monkeypatch):
    def write_half(model, file, **_):
        file.write(b"PK half a zip")
        raise OSError(errno.ENOSPC, "No space left on device")

    at_update(monkeypatch, 192, lambda _: monkeypatch.setattr(PPO, "save", write_half))
    with pytest.raises(SystemExit, match="No space left"):
        run_zoo("train", *TINY_RUN, "--save-freq", 64)
    assert sorted(SavedModel.load(path).steps for path in FIRST.glob("*.zip")) == [64, 128]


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
    newest = SavedModel.load(newest_model(FIRST))
    assert newest.steps == 128 and all(th.isfinite(parameter).all() for parameter in newest.policy.parameters())
