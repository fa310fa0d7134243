"""Taking a sweep's jobs to their ends, some at a time."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from sb3_fruitbot.callbacks.stop_signals import noting_stop_signals
from sb3_fruitbot.evaluation.results import SCORES_FILE
from sb3_fruitbot.runs.info import RunInfo
from sb3_fruitbot.runs.models import newest_model
from sb3_fruitbot.sweep.grid import Job
from sb3_fruitbot.sweep.local import OUTPUT_FILE
from sb3_fruitbot.zoo.in_folder import check_holds_no_other_run


class Running(Protocol):
    def poll(self) -> int | None: ...

    def stop(self) -> None: ...


def job_state(job: Job, folder: Path) -> str:
    """``finished``, ``started`` or ``new``. A run with other settings in the job's place is an error."""
    check_holds_no_other_run(folder / job.name, job.run, "--output")
    if (folder / job.name / SCORES_FILE).is_file():
        return "finished"
    return "started" if newest_model(folder / job.name) else "new"


def run_jobs(jobs: Sequence[Job], folder: Path, start: Callable[[RunInfo, Path], Running], at_once: int) -> list[Job]:
    """Return the jobs that failed. On Ctrl-C or SIGTERM, wait until the running ones have saved, and exit."""
    waiting, failed = deque(jobs), []
    running: list[tuple[Job, Running]] = []
    signals: list[int] = []
    with noting_stop_signals(signals.append):
        stopping = False
        while running or (waiting and not signals):
            while waiting and len(running) < at_once and not signals:
                job = waiting.popleft()
                print(f"Starting {job.name}", flush=True)
                running.append((job, start(job.run, folder / job.name)))
            if signals and not stopping:
                stopping = True
                for _, process in running:
                    process.stop()
            time.sleep(0.2)
            for job, process in list(running):
                if (status := process.poll()) is not None:
                    running.remove((job, process))
                    failed += [job] * (status != 0)
                    print(_describe_end(job, folder, status, bool(signals)), flush=True)
    if signals:
        print("To resume, run the same command again.")
        raise SystemExit(128 + signals[0])
    return failed


def _describe_end(job: Job, folder: Path, status: int, was_stopped: bool) -> str:
    if status != 0 and was_stopped:
        return f"Stopped {job.name}"
    output = folder / job.name / OUTPUT_FILE
    last_line = output.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    return (
        f"Finished {job.name}. {last_line}"
        if status == 0
        else f"FAILED {job.name} (status {status}; see {output}): {last_line}"
    )
