"""The files of a sweep that belong to no single run. Processes on many machines may want to write them at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from sb3_fruitbot.runs.folders import is_in_use
from sb3_fruitbot.storage.record import RUN_FILE, RunRecord
from sb3_fruitbot.sweeps.schedule import Slot, run_jobs

#: Not the lock of ``exclusive_use``, which a whole sweep holds for as long as it trains.
_LOCK_FILE = ".shared-files.lock"


@dataclass(frozen=True)
class SharedFolder:
    """
    :param run_names: The folders of all the sweep's runs, below ``path``
    :param write_report: Writes the page for some run folders. Reports are a later layer, so the command supplies it.
    """

    path: Path
    run_names: Sequence[str]
    write_report: Callable[[list[Path], Path], None]

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """Wait until no other process is writing the shared files."""
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / _LOCK_FILE):
            yield

    def train(self, jobs: Mapping[str, RunRecord], slots: Sequence[Slot]) -> None:
        """Train ``jobs``, and then write the report. Raises a ``ValueError`` if any of them failed."""
        failed = run_jobs(jobs, self.path, slots)
        self._report_if_last()
        if failed:
            raise ValueError(f"{len(failed)} of {len(self.run_names)} runs failed: {', '.join(failed)}")

    def _report_if_last(self) -> None:
        """A report of many runs is slow to write, and any run that is still training would make it out of date."""
        page = self.path / "report.html"
        with self.taking_turns():
            started = [self.path / name for name in self.run_names if (self.path / name / RUN_FILE).is_file()]
            if any(is_in_use(folder) for folder in started):
                print(f"Other runs are still training. The last one to end writes {page}")
            elif started:
                self.write_report(started, page)
                print(f"Wrote {page}")
