"""Running a sweep's jobs, a few at a time, and printing their progress."""

import datetime
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from sb3_fruitbot.common.signals import StopRequested, noting_stop_signals
from sb3_fruitbot.runs.logs import OUTPUT_FILE, read_progress
from sb3_fruitbot.runs.progress_line import describe_progress
from sb3_fruitbot.storage.record import RunRecord

_SECONDS_BETWEEN_REPORTS = 60


class Running(Protocol):
    def poll(self) -> int | None: ...

    def stop(self) -> None: ...


#: Starts a run in a folder.
Slot = Callable[[RunRecord, Path], Running]


def run_jobs(jobs: Mapping[str, RunRecord], folder: Path, slots: Sequence[Slot]) -> list[str]:
    """
    Each slot holds one run at a time. On a signal to stop, wait until the running ones have saved.

    :return: The names of those that failed
    """
    waiting = deque(jobs)
    free = deque(slots)
    failed = []
    done_before = 0.0
    running: dict[str, tuple[Slot, Running]] = {}
    signals: list[int] = []
    started = reported = time.monotonic()
    with noting_stop_signals(signals.append):
        stopping = False
        while running or (waiting and not signals):
            while waiting and free and not signals:
                name = waiting.popleft()
                slot = free.popleft()
                print(f"Starting {name}", flush=True)
                done_before += _share_done(_latest_figures(folder / name))
                running[name] = slot, slot(jobs[name], folder / name)
            if signals and not stopping:
                stopping = True
                for _, process in running.values():
                    process.stop()
            time.sleep(0.2)
            for name, (slot, process) in list(running.items()):
                if (status := process.poll()) is not None:
                    del running[name]
                    free.append(slot)
                    if status != 0:
                        failed.append(name)
                    print(_describe_end(name, folder, status, bool(signals)), flush=True)
            if time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                n_done = len(jobs) - len(waiting) - len(running)
                print(describe_sweep(folder, list(running), n_done, len(jobs), reported - started, done_before))
    if signals:
        print("To resume, run the same command again.")
        raise StopRequested(signals[0])
    return failed


def describe_sweep(
    folder: Path, running: Sequence[str], n_done: int, n_runs: int, seconds: float, done_before: float = 0
) -> str:
    """
    The sweep's progress, with a line for each run that is training. The time left assumes that all runs take equally long.

    :param seconds: Since the sweep's command started
    :param done_before: How much resumed runs had done before that, counted in whole runs
    """
    latest = {name: _latest_figures(folder / name) for name in running}
    done = n_done + sum(_share_done(figures) for figures in latest.values())
    heading = f"{n_done} of {n_runs} runs are done"
    if done > done_before:
        seconds_left = int(seconds * (n_runs - done) / (done - done_before))
        heading += f", about {datetime.timedelta(seconds=seconds_left)} left"
    lines = [f"  {name}: {describe_progress(figures) or 'starting'}" for name, figures in latest.items()]
    return "\n".join([heading, *lines])


def _latest_figures(run_folder: Path) -> dict[str, str]:
    return {key: value for row in read_progress(run_folder) for key, value in row.items() if value}


def _share_done(figures: Mapping[str, str]) -> float:
    return float(figures.get("time/percent_done", 0)) / 100


def _describe_end(name: str, folder: Path, status: int, was_stopped: bool) -> str:
    if status != 0 and was_stopped:
        return f"Stopped {name}"
    output = folder / name / OUTPUT_FILE
    last_line = output.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2]
    if status == 0:
        return f"Finished {name}. {last_line}"
    return f"FAILED {name} (status {status}; see {output}): {last_line}"
