import importlib.util
import shutil
import signal
from pathlib import Path

import pytest
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

from sb3_fruitbot import train
from tests.helpers import TINY_SIZES, run_cli, weights
from tests.runs.tracked import board_curve, offline_wandb, wandb_attempts  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SNAKE = {"env": "snake", "frames": 256, "seed": 1, "overrides": TINY_SIZES, "verbose": 0}


class StopAt(BaseCallback):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def _on_step(self):
        if self.num_timesteps == self.steps:
            signal.raise_signal(signal.SIGTERM)
        return True


def test_tensorboard_gets_the_final_scores_and_what_to_group_by():
    run = train("maze", frames=128, overrides=TINY_SIZES, method="mine", tensorboard_log="tb", seed=1, verbose=0)
    steps, mean = run.model.num_timesteps, run.scores.mean_return
    assert board_curve("tb/maze/PPO_1", "test/mean_reward") == {steps: pytest.approx(mean)}
    assert board_curve("tb/maze/PPO_1", "test/normalized_score") == {steps: pytest.approx((mean - 5) / 5)}
    content = EventAccumulator("tb/maze/PPO_1").Reload().PluginTagToContent("hparams")[SESSION_START_INFO_TAG]
    keys = parse_session_start_info_plugin_data(content).hparams
    assert (keys["method"].string_value, keys["game"].string_value) == ("mine", "maze")


def test_only_the_first_continuation_of_a_run_takes_its_tensorboard_folder():
    train(**SNAKE, folder="first", tensorboard_log="tb")
    shutil.copytree("first", "copy")
    shutil.copy("first/snake.zip", "alone.zip")
    for source, folder in [("first", "second"), ("first", "b"), ("copy", "c"), ("alone.zip", "d"), ("second", "third")]:
        train(resume=source, frames=64, folder=folder, tensorboard_log="tb", verbose=0)
    curves = [list(board_curve(folder, "time/game_frames")) for folder in sorted(Path("tb/snake").iterdir())]
    assert curves == [[64, 128, 192, 256, 320, 384], [320], [320], [320]]
    seconds = [path.name.split(".")[3] for path in Path("tb/snake/PPO_1").glob("events.*")]
    assert len(set(seconds)) == len(seconds)


@pytest.mark.slow
@pytest.mark.usefixtures("offline_wandb")
def test_only_the_first_continuation_of_a_run_takes_its_wandb_run():
    train(**SNAKE, folder="first", wandb_project="study")
    shutil.copytree("first", "copy")
    for source, folder in [("first", "second"), ("first", "b"), ("copy", "c"), ("second", "third")]:
        train(resume=source, frames=64, folder=folder, wandb_project="study", verbose=0)
    ids = {folder: wandb_attempts(folder)[0].run.run_id for folder in ("first", "second", "third", "b", "c")}
    assert ids["first"] == ids["second"] == ids["third"] and len(set(ids.values())) == 3


@pytest.mark.slow
@pytest.mark.usefixtures("offline_wandb")
def test_a_resumed_run_is_the_same_wandb_run_and_a_branch_is_another():
    with pytest.raises(KeyboardInterrupt):
        train(**SNAKE, folder="first", method="mine", wandb_project="study", save_freq=64, callbacks=[StopAt(132)])
    run = train(resume="first", folder="second", wandb_project="study", verbose=0)
    (first,), (second,) = wandb_attempts("first"), wandb_attempts("second")
    assert first.run.run_id == second.run.run_id
    assert (second.run.project, second.run.run_group, second.run.job_type) == ("study", "mine", "snake")
    assert (first.steps, second.steps) == ([64, 128], [192, 256])
    assert "test/mean_reward" not in first.summary and second.summary["test/mean_reward"] == run.scores.mean_return

    run_cli("train", "--resume", "first/rl_model_64_steps.zip", "-o", "branch", "--wandb-project", "study")
    assert wandb_attempts("branch")[0].run.run_id != first.run.run_id


@pytest.mark.slow
def test_wandb_changes_no_weight_and_its_failure_loses_no_run(offline_wandb, monkeypatch):  # noqa: F811
    def fail(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr(offline_wandb.Run, "log", fail)
    with pytest.warns(UserWarning, match="misses a part of this run"):
        tracked = train(**SNAKE, wandb_project="study")
    assert weights(tracked.model.policy).equal(weights(train(**SNAKE).model.policy))


@pytest.mark.usefixtures("offline_wandb")
@pytest.mark.parametrize(("project", "message"), [("a/b", "Invalid project name"), ("", "must be a name")])
def test_a_bad_project_is_refused_before_anything_is_written(project, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("train", "snake", "--wandb-project", project)
    assert not Path("logs").exists()


def test_a_missing_login_is_refused_before_anything_is_written(offline_wandb, monkeypatch):  # noqa: F811
    def login(**_):
        raise offline_wandb.errors.UsageError("No API key configured")

    monkeypatch.setattr(offline_wandb, "login", login)
    # Were the check gone, this keeps the run from going online.
    monkeypatch.setattr(offline_wandb, "init", None)
    monkeypatch.delenv("WANDB_MODE")
    with pytest.raises(SystemExit, match="Weights & Biases: No API key"):
        run_cli("train", "snake", "--wandb-project", "study")
    assert not Path("logs").exists()


@pytest.mark.parametrize("command", [("train", "snake"), ("sweep", "targets")])
def test_the_missing_extra_is_named(command, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: (name != "wandb" and find_spec(name, *rest)) or None)
    with pytest.raises(SystemExit, match=r"pip install '.\[wandb\]'"):
        run_cli(*command, "--wandb-project", "study")
    assert not Path("logs").exists()
