"""Sending a sweep's jobs to Slurm as a job array. ``submitit`` is an extra, so only the functions import it."""

import importlib.util
import io
import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.common.files import read_json, write_text
from sb3_fruitbot.common.user_modules import searched_folders
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps import JobOptions
from sb3_fruitbot.sweeps.sbatch import SbatchOptions
from sb3_fruitbot.sweeps.shared_folder import SharedFolder
from sb3_fruitbot.sweeps.slurm_task import SlurmTask

#: Below the sweep's folder. No setting's folder can have a name that starts with an underscore.
_LOG_FOLDER = "_slurm"
_JOB_IDS_FILE = "job_ids.json"
#: Slurm's default MaxArraySize allows no longer array.
_MAX_ARRAY_LENGTH = 1000
_SECONDS_TO_SAVE = 90
#: So a run whose time limit is too short for any progress does not stay in the queue for ever.
_MAX_TIMEOUTS = 100


class SlurmQueue:
    """Making one refuses whatever can be refused, and writes nothing. The arguments are flags of ``sb3-fruitbot sweep``."""

    def __init__(
        self, folder: SharedFolder, sbatch_options: Sequence[str], job_options: JobOptions, workers: int | None
    ) -> None:
        if importlib.util.find_spec("submitit") is None:
            raise ImportError("--slurm needs the slurm extra. In a clone of sb3-fruitbot: pip install '.[slurm]'")
        if job_options.device not in ("auto", "cpu", "cuda"):
            raise ValueError(f"Slurm chooses each run's GPU, so --device must be auto, cpu or cuda, not {job_options.device}")
        self._folder = folder
        self._job_options = job_options
        self._log_folder = folder.path.absolute() / _LOG_FOLDER
        # Slurm reads % and \ in a log's path as patterns, and the path is written into a line of a script.
        if set(str(self._log_folder)) & set("%\\") or not str(self._log_folder).isprintable():
            raise ValueError(f"Slurm cannot log to {str(self._log_folder)!r}. Choose an --output without %, \\ or line breaks")
        self._threads = check_integer("--threads", job_options.n_threads, 1)
        self._workers = _MAX_ARRAY_LENGTH
        if workers is not None:
            self._workers = check_integer("--workers", workers, 1)
        self._options = SbatchOptions.parse(sbatch_options)
        self._options.check_with_slurm(self._threads)

    def submit(self, jobs: Mapping[str, RunRecord]) -> None:
        """Queue those of ``jobs`` that are not in the queue already, and return without waiting for them."""
        ids_file = self._log_folder / _JOB_IDS_FILE
        with self._folder.taking_turns():
            job_ids: dict[str, str] = {}
            if ids_file.is_file():
                job_ids = read_json(ids_file)
            queued = self._options.queued_job_ids()
            names = [name for name in jobs if job_ids.get(name) not in queued]
            if len(names) < len(jobs):
                print(f"{len(jobs) - len(names)} runs are already in Slurm's queue")
            for start in range(0, len(names), _MAX_ARRAY_LENGTH):
                array = names[start : start + _MAX_ARRAY_LENGTH]
                new_ids = self._submit_array([self._make_task(name, jobs[name]) for name in array])
                job_ids.update(zip(array, new_ids, strict=True))
                write_text(ids_file, json.dumps(job_ids, indent=2))
                print(f"Queued {len(array)} runs as Slurm job {new_ids[0].partition('_')[0]}, with logs in {self._log_folder}")

    def _make_task(self, name: str, job: RunRecord) -> SlurmTask:
        return SlurmTask(self._folder, name, job.to_dict(), searched_folders(), self._job_options)

    def _submit_array(self, tasks: Sequence[SlurmTask]) -> list[str]:
        import submitit

        flags = self._options.flags(self._threads)

        class Executor(submitit.SlurmExecutor):
            """submitit writes options only into the job's script, where any ``SBATCH_`` variable would win over them."""

            def _make_submission_command(self, submission_file_path: Path) -> list[str]:
                return ["sbatch", *flags, str(submission_file_path)]

        # Python would put the working folder on the task's import path, where any file could take the place of a library.
        python = shlex.join(["env", "PYTHONSAFEPATH=1", sys.executable])
        executor = Executor(self._log_folder, max_num_timeout=_MAX_TIMEOUTS, python=python)
        # With submitit's spelling, an option of the user's replaces one of submitit's own.
        others = {name.replace("-", "_"): value for name, value in self._options.others.items()}
        executor.update_parameters(
            job_name=self._log_folder.parent.name,
            time=self._options.minutes,
            ntasks_per_node=1,
            cpus_per_task=self._threads,
            # In some releases of Slurm, srun does not take this from sbatch.
            srun_args=[f"--cpus-per-task={self._threads}"],
            array_parallelism=self._workers,
            signal_delay_s=_SECONDS_TO_SAVE,
            stderr_to_stdout=True,
            additional_parameters={"requeue": True, **others},
        )
        try:
            # submitit prints sbatch's refusal, besides raising it.
            with self._options.environment(), redirect_stderr(io.StringIO()):
                return [job.job_id for job in executor.submit_array(tasks)]
        except submitit.core.utils.FailedJobError as error:
            raise ValueError(f"Slurm refuses: {error}") from error
