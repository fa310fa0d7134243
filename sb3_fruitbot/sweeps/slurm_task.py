"""What one task of a sweep's job array does on its node."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sb3_fruitbot.common.errors import one_line_errors
from sb3_fruitbot.common.signals import StopRequested
from sb3_fruitbot.common.user_modules import search_in
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps import JobOptions
from sb3_fruitbot.sweeps.local import LocalRun
from sb3_fruitbot.sweeps.sbatch import is_in_grace_time
from sb3_fruitbot.sweeps.shared_folder import SharedFolder

if TYPE_CHECKING:
    from submitit.helpers import DelayedSubmission


@dataclass(frozen=True)
class SlurmTask:
    """
    One run of a sweep, as submitit calls it on a node. It holds the run's settings, so the sweep's file may be edited
    while the task waits in the queue.

    Shortly before the time limit, Slurm sends a warning signal: the run saves, and submitit queues the task again.
    Pre-emption and ``scancel`` send SIGTERM: the run saves, and only a pre-empted task is queued again.

    :param name: The run's folder, below the sweep's
    :param run: Its record, as plain data
    :param code_folders: Where the user's modules are looked for
    """

    folder: SharedFolder
    name: str
    run: dict[str, Any]
    code_folders: list[Path]
    options: JobOptions

    def __call__(self) -> None:
        for code_folder in self.code_folders:
            search_in(code_folder)
        warnings_received = []

        def stop_the_run(number: int, _: object) -> None:
            warnings_received.append(number)
            signal.raise_signal(signal.SIGTERM)

        # submitit's own handler queues the task again at once, which would end the run before it has saved.
        queue_again = signal.signal(_warning_signal(), stop_the_run)
        with one_line_errors("sb3-fruitbot sweep"):
            try:
                self.folder.train({self.name: RunRecord.from_dict(self.run, "The run")}, [self._start])
            except StopRequested:
                if warnings_received or _was_preempted_with_grace():
                    signal.signal(_warning_signal(), queue_again)
                    signal.raise_signal(_warning_signal())
                raise

    def checkpoint(self) -> "DelayedSubmission":
        """submitit asks this for what to queue. The same task will do, since a run resumes from its folder."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)

    def _start(self, run: RunRecord, folder: Path) -> LocalRun:
        # Slurm may send its warning to every process of the job, which would kill the run's. That inherits this block.
        signal.pthread_sigmask(signal.SIG_BLOCK, [_warning_signal()])
        try:
            return LocalRun(run, folder, self.options)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [_warning_signal()])


def _was_preempted_with_grace() -> bool:
    """Slurm queues a pre-empted job again when it kills it, but forgets one that ends by itself within its grace time."""
    import submitit

    job = submitit.JobEnvironment()
    return job.cluster == "slurm" and is_in_grace_time(job.job_id)


def _warning_signal() -> signal.Signals:
    import submitit

    return signal.Signals[f"SIG{submitit.JobEnvironment.USR_SIG}"]
