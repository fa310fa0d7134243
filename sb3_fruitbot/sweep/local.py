"""Running a sweep's jobs as processes on this machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from sb3_fruitbot.runs.info import RunInfo

OUTPUT_FILE = "output.txt"


def count_cores() -> int:
    """The cores that this process may run on."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


class LocalRun:
    """A run in progress, which prints to ``output.txt`` in its folder."""

    def __init__(self, run: RunInfo, folder: Path, threads: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The game engine takes its number of threads from torch.
        limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        with (folder / OUTPUT_FILE).open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-m", "sb3_fruitbot.sweep.trainer", str(folder)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **limits},
                # Ctrl-C would reach it besides stop(), and the second signal could cut its saving short.
                start_new_session=True,
            )
        assert self._process.stdin is not None
        with self._process.stdin as stdin:
            stdin.write(json.dumps(run.to_dict()).encode())

    def poll(self) -> int | None:
        """The exit status, or ``None`` while it runs."""
        return self._process.poll()

    def stop(self) -> None:
        """Ask it to save and end."""
        self._process.terminate()
