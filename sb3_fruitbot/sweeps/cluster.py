"""Running a sweep's jobs on a Ray cluster. Files travel through Ray, so its machines need no shared disk."""

import io
import logging
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from sb3_fruitbot.common.files import write_bytes
from sb3_fruitbot.common.trust import is_trusted, note_as_own
from sb3_fruitbot.common.user_modules import Sources, named_modules, search_in, sources_of
from sb3_fruitbot.evaluation.scores import SCORES_FILE
from sb3_fruitbot.runs.logs import OUTPUT_FILE
from sb3_fruitbot.storage.finding import CHECKPOINT_FILE
from sb3_fruitbot.storage.kept_code import keep_sources
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord
from sb3_fruitbot.sweeps import JobOptions
from sb3_fruitbot.sweeps.local import LocalRun

#: Contents by path within the run's folder.
Files = dict[str, bytes]

_SECONDS_BETWEEN_COPIES = 15
#: A run that loses its machine this often without saving a checkpoint in between may itself be what brings it down.
_MAX_LOSSES = 5
#: These go with each run, so that an offline sweep is offline on every machine. The API key stays where it is.
_WANDB_VARIABLES = ("WANDB_MODE", "WANDB_ENTITY", "WANDB_BASE_URL", "WANDB_TAGS", "WANDB_ERROR_REPORTING")


def connect(address: str, threads: int, device: str) -> bool:
    """Return whether the runs are to use GPUs."""
    if device not in ("auto", "cpu", "cuda"):
        raise ValueError(f"Ray chooses each run's GPU, so --device must be auto, cpu or cuda, not {device}")
    # Ray puts the working folder on each worker's import path, where any file could take the place of a library.
    working_folder = Path.cwd()
    os.chdir(sys.prefix)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    finally:
        os.chdir(working_folder)
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= threads]
    has_gpus = any(machine.get("GPU") for machine in machines)
    if not machines or (device == "cuda" and not has_gpus):
        needs = f"{threads} CPUs" + " and the GPU" * (device == "cuda")
        raise ValueError(f"No machine of the cluster at {address} has the {needs} that each run needs")
    return has_gpus and device != "cpu"


class _FolderReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._versions: dict[Path, tuple[int, int]] = {}

    def changed_files(self) -> Files:
        """A run writes its logs before its models. Reading in the other order keeps the logs ahead of any model."""
        files = {}
        paths = [path for path in self._folder.rglob("[!.]*") if path.is_file() and path.suffix != ".pyc"]
        for path in sorted(paths, key=lambda path: (path.name != SCORES_FILE, path.suffix != ".zip")):
            # The run removes its checkpoint when it ends, and Weights & Biases its temporary files at any time.
            with suppress(FileNotFoundError):
                status = path.stat()
                if self._versions.get(path) != (version := (status.st_mtime_ns, status.st_size)):
                    files[path.relative_to(self._folder).as_posix()] = path.read_bytes()
                    self._versions[path] = version
        return files


def _holds_pickles(name: str) -> bool:
    return name.endswith((".zip", ".pkl"))


def _write_files(folder: Path, files: Files) -> None:
    """Logs first and the scores last, as a run writes them."""
    for name, content in reversed(files.items()):
        if Path(name).name.startswith("events.out.tfevents"):
            _extend(folder / name, content)
        else:
            write_bytes(folder / name, content)


def _extend(path: Path, content: bytes) -> None:
    """For a file that only grows. TensorBoard keeps it open, and would not see another that took its place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content[file.tell() :])


class _Host:
    """The actor that holds a run's CPUs and its temporary folder on a machine of the cluster."""

    def __init__(
        self,
        run: dict[str, Any],
        sources: Sources,
        files: Files,
        options: JobOptions,
        variables: dict[str, str],
    ) -> None:
        os.environ.update(variables)
        search_in(keep_sources(sources), first=True)
        self._folder = Path(tempfile.mkdtemp(prefix="sb3-fruitbot-"))
        _write_files(self._folder, files)
        self._reader = _FolderReader(self._folder)
        self._reader.changed_files()
        self._run = LocalRun(RunRecord.from_dict(run, "The run"), self._folder, options)

    def follow(self) -> tuple[int | None, Files]:
        """After a while, the exit status and what has changed."""
        deadline = time.monotonic() + _SECONDS_BETWEEN_COPIES
        while (status := self._run.poll()) is None and time.monotonic() < deadline:
            time.sleep(0.2)
        files = self._reader.changed_files()
        if status is not None:
            shutil.rmtree(self._folder)
        return status, files

    def stop(self) -> None:
        self._run.stop()


class ClusterRun:
    """
    As :class:`LocalRun`, but it waits for free CPUs on the cluster, and ``folder`` is a copy that follows the run.
    If its machine is lost, it goes on from that copy on another.
    """

    def __init__(self, run: RunRecord, folder: Path, options: JobOptions, gpu_share: float) -> None:
        self._run, self._folder, self._gpu_share = run, folder, gpu_share
        self._options = replace(options, device="cuda" if gpu_share else "cpu")
        self._news: Any = None
        self._n_losses = 0
        self._is_stopping = False
        self._start()

    def poll(self) -> int | None:
        if not ray.wait([self._news], timeout=0)[0]:
            return None
        try:
            status, files = ray.get(self._news)
        except ray.exceptions.RayError as error:
            return self._after_error(error)
        _write_files(self._folder, files)
        for name in filter(_holds_pickles, files):
            note_as_own(self._folder / name, self._run_id())
        if CHECKPOINT_FILE in files:
            self._n_losses = 0
        if status is None:
            self._news = self._host.follow.remote()
        else:
            ray.kill(self._host)
        return status

    def stop(self) -> None:
        self._is_stopping = True
        if ray.wait([self._started], timeout=0)[0]:
            self._host.stop.remote()
        else:
            ray.kill(self._host)

    def _start(self) -> None:
        host_class: Any = ray.remote(_Host).options(
            num_cpus=self._options.n_threads, num_gpus=self._gpu_share, max_concurrency=2
        )
        variables = {name: os.environ[name] for name in _WANDB_VARIABLES if name in os.environ}
        files = _FolderReader(self._folder).changed_files()
        # The other machine has neither the user's modules nor their list of trusted files.
        sources = sources_of(named_modules(), with_imports=True) | self._run.needed_sources()
        options = replace(self._options, trust_code=self._options.trust_code or self._has_only_own_files(files))
        self._host = host_class.remote(self._run.to_job(), sources, files, options, variables)
        self._started = self._host.__ray_ready__.remote()
        self._news = self._host.follow.remote()

    def _run_id(self) -> str | None:
        return RunRecord.read(self._folder).run_id if (self._folder / RUN_FILE).is_file() else None

    def _has_only_own_files(self, files: Files) -> bool:
        """Whether the run has begun, and all that it may load is trusted here."""
        contents = [io.BytesIO(files[name]) for name in filter(_holds_pickles, files)]
        return bool(contents) and all(is_trusted(content, self._run_id()) for content in contents)

    def _after_error(self, error: Exception) -> int | None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / OUTPUT_FILE).open("a", encoding="utf-8") as output:
            print(error, file=output)
        ray.kill(self._host)
        is_lost = isinstance(error, ray.exceptions.RayActorError) and not error.actor_init_failed
        self._n_losses += 1
        if self._is_stopping or not is_lost or self._n_losses >= _MAX_LOSSES:
            return 1
        print(f"The machine of {self._folder} was lost. The run goes on from its last checkpoint on another.", flush=True)
        self._start()
        return None
