"""Running a sweep's jobs as processes on this machine."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sb3_fruitbot.common.user_modules import searched_folders
from sb3_fruitbot.runs.logs import OUTPUT_FILE
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps import JobOptions

#: Python puts the working folder first on the import path, where any file could take the place of a library.
_TRAINER = "import sys; sys.path[:] = filter(None, sys.path); from sb3_fruitbot.sweeps.trainer import main; main()"


class LocalRun:
    """A run in progress, which prints to ``output.txt`` in its folder."""

    def __init__(self, run: RunRecord, folder: Path, options: JobOptions) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # The game engine takes its number of threads from torch.
        limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(options.n_threads))
        variables = {**os.environ, **limits}
        # With this, the run would log through the W&B process of the sweep, which may end first or be on another machine.
        variables.pop("WANDB_SERVICE", None)
        with (folder / OUTPUT_FILE).open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _TRAINER, str(folder)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=variables,
                # Ctrl-C would reach it besides stop(), and the second signal could cut its saving short.
                start_new_session=True,
            )
        job = {"run": run.to_job(), "options": asdict(options), "code_folders": list(map(str, searched_folders()))}
        # The pipe stays open. The system closes it when this process ends, however that happens, and the run then stops.
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{json.dumps(job)}\n".encode())
            self._process.stdin.flush()

    def poll(self) -> int | None:
        """The exit status, or ``None`` while it runs."""
        status = self._process.poll()
        if status is not None and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.close()
        return status

    def stop(self) -> None:
        """Ask it to save and end."""
        self._process.terminate()
