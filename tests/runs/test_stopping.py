"""However a run is stopped, little is lost, and its hint finishes the same budget."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sb3_fruitbot
from sb3_fruitbot import ProcgenPPG, evaluate, train
from sb3_fruitbot.evaluation.model_players import ActorCriticPlayer
from sb3_fruitbot.storage.finding import newest_model
from tests.helpers import TINY_SIZES, run_cli, run_zoo, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")
SNAKE = TINY_SIZES | {"n_epochs": 1}


class StopAt(BaseCallback):
    """It acts once in a process, so that the run that it is stored with can be resumed."""

    def __init__(self, steps, error=None):
        super().__init__()
        self.steps, self.error = steps, error

    def _on_step(self):
        if self.num_timesteps == self.steps and not Path("stopped").exists():
            Path("stopped").touch()
            if self.error:
                raise self.error
            signal.raise_signal(signal.SIGINT)
        return True


def progress_of(folder):
    return pd.read_csv(Path(folder, "progress.csv"))


def test_a_plain_run_that_dies_loses_a_twentieth_of_its_budget_at_most():
    call = {"env": "snake", "frames": 64 * 59, "overrides": SNAKE, "folder": "run", "verbose": 0}
    with pytest.raises(MemoryError):
        train(**call, callbacks=[StopAt(64 * 30, MemoryError)])
    assert [path.name for path in Path("run").glob("*.zip")] == ["checkpoint.zip"]
    assert 64 * 30 - saved(newest_model(Path("run"))).steps <= 0.05 * 64 * 59
    run = train(**call)
    assert progress_of("run")["time/total_timesteps"].tolist() == list(range(64, 64 * 60, 64))
    assert list(Path("run").glob("*.zip")) == [run.model_path]


def start_with_zoo():
    Path("conf.yml").write_text(yaml.safe_dump({"extends": "snake", **SNAKE}))
    Path("stopper.py").write_text(
        "import signal\nfrom stable_baselines3.common.callbacks import BaseCallback\n"
        "class Stop(BaseCallback):\n"
        "    def _on_step(self): return self.num_timesteps == 132 and self.n_calls > 1 and signal.raise_signal(2) or True"
    )
    run_zoo("train", "--env", "snake", "-conf", "conf.yml", "-n", 512, "-f", "my logs", "-params", "callback:'stopper.Stop'")


def follow_hint(hint):
    if hint.startswith("sb3_fruitbot.train"):
        eval(hint.replace(", callbacks=...", ""), {"sb3_fruitbot": sb3_fruitbot})
    else:
        program, *words = shlex.split(hint)
        {"rl_zoo3": run_zoo, "sb3-fruitbot": run_cli}[program](*words)


@pytest.mark.parametrize("route", ["zoo", "python", "command"])
def test_the_hint_finishes_the_same_budget_on_the_same_schedule(route, capsys):
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        if route == "python":
            train("snake", frames=512, overrides=SNAKE, callbacks=[StopAt(132)])
        elif route == "zoo":
            start_with_zoo()
        else:
            with pytest.raises(SystemExit):
                start_with_zoo()
            run_cli("train", "snake", "--preset", "conf.yml", "--frames", 512, "--set", "callback=stopper.Stop")
    follow_hint(re.findall(r"To finish its budget(?::|, call) (.*)", capsys.readouterr().out)[-1])
    parent = Path("my logs" if route == "zoo" else "logs", "ppo")
    progress = progress_of(parent / "snake_2")
    assert progress["time/total_timesteps"].tolist() == list(range(64, 513, 64))
    assert progress["train/learning_rate"].tolist() == pytest.approx([0.003 * (7 - index) / 8 for index in range(8)])
    assert len({saved(parent / f"snake_{number}/snake.zip").run.seed for number in (1, 2)}) == 1


def test_a_resumed_run_has_one_tensorboard_curve_and_its_time_goes_on():
    class Slow(BaseCallback):
        def _on_step(self):
            time.sleep(0.05 * (self.num_timesteps <= 128))
            return True

    with pytest.raises(KeyboardInterrupt):
        train("snake", frames=256, overrides=SNAKE, callbacks=[Slow(), StopAt(132)], tensorboard_log="tb", verbose=0)
    run = train(resume="logs/ppo/snake_1", tensorboard_log="tb", verbose=0)
    (board,) = {path.parent for path in Path("tb").rglob("events.*")}
    assert [event.step for event in EventAccumulator(str(board)).Reload().Scalars("train/loss")] == [64, 128, 192, 256]
    seconds = progress_of(run.folder)["time/time_elapsed"]
    assert seconds.is_monotonic_increasing and seconds.iloc[-1] >= 1


@pytest.mark.parametrize(
    ("owner", "method"), [(ProcgenPPG, "auxiliary_terms"), (ActorCriticPlayer, "act")], ids=["auxiliary phase", "validation"]
)
def test_a_signal_takes_effect_within_a_long_phase_which_the_resumed_run_makes_up(owner, method, monkeypatch):
    calls, original = [], getattr(owner, method)

    def signalling(*args):
        calls.append(signal.raise_signal(signal.SIGTERM))
        return original(*args)

    changes = {"algorithm": ProcgenPPG, "policy": "GmmMlpPolicy", "n_policy_updates": 2, "aux_batch_size": 8}
    call = {"env": "snake", "frames": 192, "overrides": SNAKE | changes | {"evaluation.every": 128}, "folder": "run"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, method, signalling)
        train(**call, verbose=0)
    assert len(calls) == 1 and saved("run/snake.zip").steps == 128
    progress = progress_of(train(**call, verbose=0).folder).set_index("time/total_timesteps")
    assert progress["eval/mean_reward"].dropna().index.tolist() == [128, 192] and progress["train/aux_kl"].notna().sum() == 1


def test_a_stopped_off_policy_run_gets_its_replay_buffer_back():
    entry = {"policy": "MlpPolicy", "algorithm": "sb3_fruitbot.PrioritizedDQN", "n_timesteps": 128, "buffer_size": 200}
    entry |= {"learning_starts": 8, "evaluation": TINY_SIZES["evaluation"]}
    call = {"env": "snake", "algo": "dqn", "preset": entry, "folder": "run", "verbose": 0}
    with pytest.raises(KeyboardInterrupt):
        train(**call, callbacks=[StopAt(65)])
    model = train(**call).model
    assert model.replay_buffer.size() == 128 and model.learning_starts == 8


def test_the_planner_keeps_its_crashes_in_the_checkpoint_alone():
    first = train(preset="best", frames=2048, overrides=TINY_SIZES, verbose=0)
    resumed = train(resume=first, frames=256, verbose=0)
    assert len(resumed.model.crashes) >= len(first.model.crashes) > 64
    assert first.model_path.stat().st_size < (first.folder / "checkpoint.zip").stat().st_size / 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a terminal that can be closed")
@pytest.mark.parametrize("ignores_hangup", [False, True], ids=["plain", "nohup"])
def test_closing_the_terminal_saves_the_run_unless_it_was_told_to_outlive_it(ignores_hangup):
    command = [sys.executable, "-m", "sb3_fruitbot", "train", "snake", "--frames", "12800", "-o", "run", "--set"]
    command += ["n_envs=2", "n_steps=32", "batch_size=64", "n_epochs=1", "evaluation={every: 0, test_episodes: 2}"]
    terminal, its_end = os.openpty()
    # setsid makes it the terminal's controlling process, as a login shell is.
    launcher = ["setsid", "--ctty", "--wait", *(["nohup"] if ignores_hangup else [])]
    process = subprocess.Popen([*launcher, *command], stdin=its_end, stdout=its_end, stderr=its_end)
    os.close(its_end)
    while not Path("run/checkpoint.zip").exists():
        assert process.poll() is None
        time.sleep(0.02)
    os.close(terminal)
    assert process.wait() == (0 if ignores_hangup else 128 + signal.SIGHUP)
    assert (saved("run/snake.zip").steps_left == 0) == ignores_hangup


OBJECTIVE = "def size(policy, batch, output):\n    return {'size': output.values * 0 + VERSION}"


def write_version(number):
    Path("myidea.py").write_text(OBJECTIVE.replace("VERSION", str(number)) + "\n" * number)
    sys.modules.pop("myidea", None)


def versions_in(folder):
    code = Path(folder, "code")
    return {path.relative_to(code).as_posix(): int(re.findall(r"\+ (\d)", path.read_text())[0]) for path in code.rglob("*.py")}


WITH_OWN_CODE = {
    "env": "snake",
    "frames": 256,
    "overrides": SNAKE | {"policy": "GmmMlpPolicy", "policy_kwargs.objectives": "myidea.size"},
    "verbose": 0,
}


@pytest.mark.parametrize("resuming", [WITH_OWN_CODE | {"folder": "run"}, {"resume": "run", "verbose": 0}])
def test_a_run_that_goes_on_with_edited_code_says_so_and_keeps_both_versions(resuming):
    write_version(1)
    with pytest.raises(KeyboardInterrupt):
        train(**WITH_OWN_CODE, folder="run", callbacks=[StopAt(132)])
    write_version(2)
    with pytest.warns(UserWarning, match="myidea.py has changed, so this model is trained by two versions"):
        run = train(**resuming)
    assert versions_in(run.folder) == {"myidea.py": 2, "until-step-128/myidea.py": 1}


def test_a_finished_run_is_left_as_it_is():
    write_version(1)
    first = train(**WITH_OWN_CODE, folder="run")
    before = {path: path.read_bytes() for path in Path("run").rglob("[!.]*") if path.is_file()}
    write_version(2)
    with pytest.warns(UserWarning, match="finished, and was trained by another version of myidea.py"):
        again = train(**WITH_OWN_CODE, folder="run")
    assert before == {path: path.read_bytes() for path in Path("run").rglob("[!.]*") if path.is_file()}
    assert again.scores.episodes == first.scores.episodes


def test_the_copy_is_of_the_code_that_runs_and_not_of_a_file_that_was_edited_since():
    write_version(1)
    train(**WITH_OWN_CODE)
    Path("myidea.py").write_text(OBJECTIVE.replace("VERSION", "2"))
    run = train(**WITH_OWN_CODE)
    assert versions_in(run.folder) == {"myidea.py": 1} and set(progress_of(run.folder)["train/size"]) == {1}


@pytest.mark.parametrize("name", ["checkpoint", "best_model", "code", "run.json", "progress.csv"])
def test_a_task_may_have_the_name_of_one_of_the_runs_files(name):
    entry = {"task": "gymnasium.make", "env_kwargs": {"id": "CartPole-v1"}, "policy": "MlpPolicy", "n_timesteps": 128}
    run = train(name, preset=entry | SNAKE | {"evaluation": {"every": 64, "test_episodes": 2}}, folder="run", verbose=0)
    assert run.model_path.name == f"model_{name}.zip" and saved("run/best_model.zip").steps > 0
    assert evaluate("run").episodes == run.scores.episodes
