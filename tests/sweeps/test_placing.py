"""Single runs, and Slurm."""

import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from sb3_fruitbot.common.signals import StopRequested
from sb3_fruitbot.runs.folders import exclusive_use
from sb3_fruitbot.sweeps.sbatch import SbatchOptions, is_in_grace_time
from sb3_fruitbot.sweeps.shared_folder import SharedFolder
from tests.helpers import need, run_cli, saved
from tests.runs.tracked import board_curve, offline_wandb, wandb_attempts  # noqa: F401

# Its import closes every logging handler. Under capsys, absl's handler would then close pytest's own stream.
with suppress(ImportError):
    import submitit

SWEEP = Path("logs/mine")


def test_a_dry_run_numbers_the_runs_and_other_numbers_are_refused(write_sweep, capsys):
    run_cli("sweep", write_sweep(seeds=[5, 7]), "--dry-run", "--run", 2)
    assert capsys.readouterr().out == "new       logs/mine/base/seed7  run 2: snake, ppo, 128 steps\n"
    with pytest.raises(SystemExit, match="--run must be a whole number from 1 to 2, not 0"):
        run_cli("sweep", "mine.yml", "--run", 0)
    assert not Path("logs").exists()


@pytest.mark.slow
def test_single_runs_share_a_folder(write_sweep):
    write_sweep(seeds=[1, 2, 3])
    with subprocess.Popen([sys.executable, "-m", "sb3_fruitbot", "sweep", "mine.yml", "--run", "1"]) as other:
        run_cli("sweep", "mine.yml", "--run", 3)
    assert other.returncode == 0
    assert pd.read_csv(SWEEP / "report_runs.csv")["state"].tolist() == ["finished"] * 2
    assert (SWEEP / "presets.yml").is_file() and not (SWEEP / "base/seed2").exists()


def test_the_report_waits_for_the_last_run_that_is_training(in_tmp_path):
    Path("a").mkdir()
    Path("a/run.json").touch()
    reported = []
    folder = SharedFolder(Path(), ["a", "b"], lambda runs, _: reported.append(runs))
    with exclusive_use(Path("a")):
        folder.train({}, [])
    folder.train({}, [])
    assert reported == [[Path("a")]]


def test_a_tensorboard_file_from_ray_grows_in_place(tmp_path):
    need("ray")
    from sb3_fruitbot.sweeps.cluster import _write_files

    name = "tensorboard/events.out.tfevents.1"
    _write_files(tmp_path, {name: b"one"})
    with (tmp_path / name).open("rb") as held_open:
        _write_files(tmp_path, {name: b"one two"})
        assert held_open.read() == b"one two"


@pytest.mark.parametrize(("text", "minutes"), [("90", 90), ("5:30", 6), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470)])
def test_times_are_read_as_slurm_reads_them(text, minutes):
    assert SbatchOptions.parse([f"time={text}"]).minutes == minutes


@pytest.fixture
def slurm(in_tmp_path, monkeypatch):
    """
    Stand-ins for Slurm's commands. They accept any job as number 7, and list the file ``queue`` as the queue.
    Each adds its arguments and Slurm's variables to the file ``NAME.calls``, a line for each call.
    """
    need("submitit")
    scripts = {
        "sbatch": 'case "$*" in *=nowhere*) echo "invalid partition" >&2; exit 1;; esac; echo "Submitted batch job 7"',
        "squeue": "cat queue",
        "srun": "",
    }
    note_call = 'echo "$@" $(env | grep -E "^(SBATCH|SLURM|SRUN|SQUEUE)_")'
    Path("bin").mkdir()
    Path("queue").touch()
    for name, script in scripts.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{note_call} >> {name}.calls\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{in_tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["partition=nowhere"], "Slurm refuses: invalid partition"),
        (["comment=a\nb"], "long options without dashes"),
        (["array=1-3"], "cannot set array"),
        (["time=soon"], "takes a time"),
        (["time=1"], "at least 3 minutes"),
        (["--device", "cuda:1"], "Slurm chooses"),
        (["-o", "logs/50%"], "cannot log to"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(write_sweep, flags, message):
    with pytest.raises(SystemExit, match=message):
        run_cli("sweep", write_sweep(), "--slurm", *flags)
    assert not Path("logs").exists()


@pytest.mark.usefixtures("slurm")
def test_the_array_has_the_options_as_text_and_no_run_is_queued_twice(write_sweep, capsys):
    options = ("partition=gpu", "time=2:00:00", "gpus=1", "exclusive", "job-name=$(my) study")
    run_cli("sweep", write_sweep(seeds=[1, 2, 3]), "--threads", 64, "--workers", 2, "--slurm", *options)
    (script,) = SWEEP.glob("_slurm/.submission_file_*")
    flags = {shlex.split(line)[1] for line in script.read_text().splitlines() if line.startswith("#SBATCH")}
    assert flags >= {"--array=0-2%2", "--cpus-per-task=64", "--time=120", "--partition=gpu", "--gpus=1", "--exclusive"}
    assert [flag for flag in flags if "job-name" in flag] == ["--job-name=$(my) study"]

    Path("queue").write_text("7_0\n7_2\n")
    run_cli("sweep", "mine.yml", "--slurm")
    assert "2 runs are already in Slurm's queue\nQueued 1 runs" in capsys.readouterr().out


@pytest.mark.usefixtures("slurm")
@pytest.mark.skipif(sys.version_info < (3, 11), reason="this Python has no safe path")
def test_a_tasks_python_finds_no_module_in_the_working_folder(write_sweep):
    run_cli("sweep", write_sweep(), "--slurm")
    (script,) = SWEEP.glob("_slurm/.submission_file_*")
    (words,) = [shlex.split(line) for line in script.read_text().splitlines() if line.startswith("srun")]
    Path("stray.py").touch()
    command = [*words[words.index("--cpus-per-task=1") + 1 : words.index("-m") + 1], "stray"]
    assert "No module named stray" in subprocess.run(command, capture_output=True, text=True).stderr


def calls(command):
    return [set(line.split()) for line in Path(f"{command}.calls").read_text().splitlines()]


@pytest.mark.usefixtures("slurm")
def test_typed_options_and_the_sweeps_own_win_over_the_environment(write_sweep, monkeypatch):
    defaults = {"SBATCH_ACCOUNT=lab", "SLURM_CONF=slurm.conf"}
    against = {"SBATCH_GRES=gpu:4", "SBATCH_ARRAY_INX=5", "SBATCH_SIGNAL=INT", "SBATCH_EXPORT=NONE", "SBATCH_WAIT=1"}
    against |= {"SLURM_NTASKS=8", "SLURM_CLUSTERS=near", "SRUN_CPUS_PER_TASK=8", "SQUEUE_STATES=RUNNING"}
    for variable in {"SBATCH_PARTITION=cpu", "SBATCH_TIMELIMIT=1", *defaults, *against}:
        monkeypatch.setenv(*variable.split("="))
    before = dict(os.environ)
    run_cli("sweep", write_sweep(), "--slurm", "partition=gpu", "gpus-per-task=1", "clusters=far")

    check, submission = calls("sbatch")
    for call in (check, submission):
        # Slurm refuses --gpus-per-task without a number of tasks.
        assert call >= {"--partition=gpu", "--time=60", "--gpus-per-task=1", "--ntasks=1", *defaults}
        assert not call & against
    (listing,) = calls("squeue")
    assert "--clusters=far" in listing and not listing & against
    assert os.environ == before


@pytest.mark.usefixtures("slurm")
def test_the_users_filters_do_not_hide_a_preemption(monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    is_in_grace_time("7")
    assert "SQUEUE_PARTITION=other" not in calls("squeue")[0]


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize(("preempt_time", "is_queued_again"), [("2026-01-01T10:00:00", True), ("N/A", False), ("", False)])
def test_after_sigterm_only_a_preempted_task_is_queued_again(write_sweep, monkeypatch, preempt_time, is_queued_again):
    def stopped(*_):
        raise StopRequested(signal.SIGTERM)

    run_cli("sweep", write_sweep(), "--slurm")
    Path("queue").write_text(preempt_time)
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "slurm")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(SharedFolder, "train", stopped)
    # In a job, submitit's handler of this signal queues it again.
    calls = []
    earlier_handler = signal.signal(signal.SIGUSR2, lambda *_: calls.append("requeue"))
    with pytest.raises(SystemExit, match="143"):
        pickle.loads((SWEEP / "_slurm/7_submitted.pkl").read_bytes()).function()
    signal.signal(signal.SIGUSR2, earlier_handler)
    assert bool(calls) == is_queued_again


@pytest.mark.slow
@pytest.mark.usefixtures("slurm", "offline_wandb")
def test_a_task_that_is_out_of_time_saves_and_goes_on_with_the_same_curves(write_sweep):
    budget, run = 64 * 60, SWEEP / "base/seed1"
    run_cli("sweep", write_sweep(frames=budget), "--wandb-project", "study", "--slurm")
    executor = submitit.LocalExecutor("local")
    executor.update_parameters(timeout_min=10)
    job = executor.submit(pickle.loads((SWEEP / "_slurm/7_submitted.pkl").read_bytes()).function)
    while not (run / "checkpoint.zip").exists():
        assert not job.done(), job.stderr()
        time.sleep(0.02)
    # The local executor's job id is its process id. Slurm may warn every process of a job.
    for process in psutil.Process(int(job.job_id)).children(recursive=True):
        process.send_signal(signal.SIGUSR2)
    job.result()

    assert "Stopped by SIGTERM" in (run / "output.txt").read_text() and saved(run / "snake.zip").steps == budget
    assert (SWEEP / "report.html").is_file()
    steps, score = list(range(64, budget + 1, 64)), json.loads((run / "scores.json").read_text())["mean_return"]
    assert list(board_curve(run / "tensorboard", "time/game_frames")) == steps
    assert board_curve(run / "tensorboard", "test/mean_reward") == {budget: pytest.approx(score)}
    first, second = wandb_attempts(run)
    assert first.run.run_id == second.run.run_id and first.steps + second.steps == steps
    assert second.summary["test/mean_reward"] == score
