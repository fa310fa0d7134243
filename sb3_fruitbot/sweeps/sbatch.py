"""The user's options for ``sbatch``, and asking Slurm's own commands."""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

_DEFAULT_TIME = "60"
#: Slurm warns a job of its end up to 150 seconds early.
_MIN_MINUTES = 3
#: Each run is one task that starts in the working folder, with logs and signals that submitit relies on.
_SET_BY_THE_SWEEP = (
    *("array", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task", "chdir", "wrap"),
    *("output", "error", "open-mode", "signal", "no-requeue"),
)
#: Other ``SBATCH_`` variables stay, as the user's defaults. Jobs need the sweep's environment, and the command must not wait.
_VARIABLES_AGAINST_THE_SWEEP = {
    *("SBATCH_ARRAY_INX", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_OPEN_MODE", "SBATCH_SIGNAL", "SBATCH_NO_REQUEUE"),
    *("SBATCH_CPUS_PER_GPU", "SBATCH_EXPORT", "SBATCH_WAIT"),
}
#: ``sbatch`` needs these. Other ``SLURM_`` variables are options of ``srun``, or describe a job that starts the sweep.
_GENERAL_VARIABLES = {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_UMASK", "SLURM_CLUSTERS", "SLURM_HINT"}


@dataclass(frozen=True)
class SbatchOptions:
    """
    :param minutes: The time limit, which submitit needs as a number
    :param others: By their long names. An option that takes no value is ``True``.
    """

    minutes: int
    others: dict[str, str | bool]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "SbatchOptions":
        """
        >>> SbatchOptions.parse(["time=1-12", "gres=gpu:1", "exclusive"])
        SbatchOptions(minutes=2160, others={'gres': 'gpu:1', 'exclusive': True})
        """
        options: dict[str, str | bool] = {}
        for word in words:
            # Each option becomes a comment in a shell script, so a line break would start a command.
            if not (word.isprintable() and re.fullmatch(r"[a-z][a-z0-9_-]+(=.+)?", word)):
                raise ValueError(f"--slurm takes sbatch's long options without dashes, as in partition=gpu, and not {word!r}")
            name, _, value = word.partition("=")
            name = name.replace("_", "-")
            if name in _SET_BY_THE_SWEEP:
                raise ValueError(f"--slurm cannot set {name}. --threads gives each run's CPUs, and --workers the runs at once")
            if name in options:
                raise ValueError(f"--slurm gives {name} twice")
            options[name] = value or True
        minutes = _read_minutes(str(options.pop("time", _DEFAULT_TIME)))
        return cls(minutes, options)

    def flags(self, threads: int) -> list[str]:
        """The options as ``sbatch``'s command line, which wins over its environment as the lines of a script do not."""
        flags = ["--nodes=1", "--ntasks=1", "--ntasks-per-node=1", f"--cpus-per-task={threads}", f"--time={self.minutes}"]
        for name, value in self.others.items():
            if value is True:
                flags.append(f"--{name}")
            else:
                flags.append(f"--{name}={value}")
        return flags

    def check_with_slurm(self, threads: int) -> None:
        """Have ``sbatch`` refuse an unknown option, partition or account. It queues nothing."""
        with self.environment():
            _ask("sbatch", "--test-only", "--wrap=true", *self.flags(threads))

    def queued_job_ids(self) -> set[str]:
        """The user's jobs that wait or run. A task of an array has an id such as ``12_3``."""
        flags = ["--me", "--all", "--array", "--noheader", "--format=%i"]
        clusters = self.others.get("clusters") or os.environ.get("SBATCH_CLUSTERS")
        if clusters:
            flags.append(f"--clusters={clusters}")
        with self.environment():
            return set(_ask("squeue", *flags).split())

    def environment(self) -> AbstractContextManager[None]:
        """Hide the variables that would make Slurm's commands, here or in a job, go against these options or the sweep."""
        hidden = {name for name in os.environ if name.startswith(("SLURM_", "SRUN_", "SQUEUE_"))} - _GENERAL_VARIABLES
        hidden |= _VARIABLES_AGAINST_THE_SWEEP
        # A job would inherit these, and its srun reads them.
        hidden |= {f"SLURM_{name.upper()}" for name in ("clusters", "hint") if name in self.others}
        # Slurm has several ways to ask for GPUs, and would apply a variable's as well as the user's.
        if any(name.startswith("gpus") for name in self.others) or "gpu" in str(self.others.get("gres")):
            hidden |= {"SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_TASK"}
            if "gpu" in os.environ.get("SBATCH_GRES", ""):
                hidden.add("SBATCH_GRES")
        return _hiding_variables(hidden)


def is_in_grace_time(job_id: str) -> bool:
    """Whether the job has been pre-empted, and is left to run for a little longer."""
    filters = {name for name in os.environ if name.startswith("SQUEUE_")}
    with _hiding_variables({"SLURM_CLUSTERS", "SLURM_TIME_FORMAT", *filters}):
        answer = _ask("squeue", f"--jobs={job_id}", "--states=RUNNING", "--noheader", "--Format=PreemptTime")
    # A job that was not pre-empted has N/A in place of a time.
    return any(character.isdigit() for character in answer)


@contextmanager
def _hiding_variables(names: set[str]) -> Iterator[None]:
    """submitit starts ``sbatch`` in this process's own environment."""
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _ask(program: str, *flags: str) -> str:
    if shutil.which(program) is None:
        raise ValueError(f"--slurm needs Slurm's {program} command. Run the sweep on the cluster's login node")
    result = subprocess.run([program, *flags], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        raise ValueError(f"Slurm refuses: {result.stderr}")
    return result.stdout


def _read_minutes(text: str) -> int:
    """Slurm's forms are M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", text):
        raise ValueError(f"--slurm takes a time in minutes, or such as 12:00:00 or 2-00:00:00, and not {text!r}")
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    if not days and len(parts) < 3:
        parts.insert(0, 0)
    hours, minutes, seconds = [*parts, 0, 0][:3]
    total = (int(days or 0) * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)
    if total < _MIN_MINUTES:
        raise ValueError(f"--slurm needs a time of at least {_MIN_MINUTES} minutes, so that a run can train and save")
    return total
