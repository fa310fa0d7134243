"""The user's options for ``sbatch``, and asking Slurm's own commands."""

import math
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

_DEFAULT_TIME = "60"
#: Slurm warns a job of its end up to 150 seconds early.
_MIN_MINUTES = 3
#: Each run is one task that starts in the working folder, with logs and signals that submitit relies on.
_SET_BY_THE_SWEEP = (
    *("array", "nodes", "ntasks", "ntasks-per-node", "cpus-per-task", "chdir", "wrap"),
    *("output", "error", "open-mode", "signal", "no-requeue"),
)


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

    def check_with_slurm(self, threads: int) -> None:
        """Have ``sbatch`` refuse an unknown option, partition or account. It queues nothing."""
        flags = [f"--time={self.minutes}", f"--cpus-per-task={threads}"]
        for name, value in self.others.items():
            if value is True:
                flags.append(f"--{name}")
            else:
                flags.append(f"--{name}={value}")
        _ask("sbatch", "--test-only", "--wrap=true", *flags)


def queued_job_ids() -> set[str]:
    """The user's jobs that wait or run. A task of an array has an id such as ``12_3``."""
    return set(_ask("squeue", "--me", "--array", "--noheader", "--format=%i").split())


def is_in_grace_time(job_id: str) -> bool:
    """Whether the job has been pre-empted, and is left to run for a little longer."""
    answer = _ask("squeue", f"--jobs={job_id}", "--states=RUNNING", "--noheader", "--Format=PreemptTime")
    # A job that was not pre-empted has N/A in place of a time.
    return any(character.isdigit() for character in answer)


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
