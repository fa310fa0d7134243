"""A sweep's runs, as its file and its folder give them together."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from sb3_fruitbot.common.checks import check_integer
from sb3_fruitbot.runs.folders import run_state
from sb3_fruitbot.runs.stored_presets import StoredPresets
from sb3_fruitbot.runs.user_code import changed_modules
from sb3_fruitbot.storage.record import RunRecord
from sb3_fruitbot.sweeps.grid import read_jobs


class SweepPlan:
    """
    Making one checks every setting, and writes nothing.

    :param only_run: The number of the one run to choose, from 1. By default, all are chosen.
    :param methods: Files of the user's, each of which is a further variant
    """

    def __init__(self, file: Path, folder: Path, only_run: int | None, methods: Sequence[Path] = ()) -> None:
        self._folder = folder
        self.presets = StoredPresets(
            folder,
            lambda presets: read_jobs(file, presets, methods),
            lambda jobs: {folder / name: job for name, job in jobs.items()},
        )
        self.run_names = list(self.presets.choice)
        #: The names of the chosen runs, by their numbers.
        self.chosen = dict(enumerate(self.run_names, start=1))
        if only_run is not None:
            check_integer("--run", only_run, 1, len(self.run_names))
            self.chosen = {only_run: self.chosen[only_run]}

    def describe(self) -> str:
        """A line for each chosen run, which starts with its state."""
        lines = []
        for number, name in self.chosen.items():
            state, details = "unchecked", ""
            if job := self.presets.choice[name]:
                state = run_state(self._folder / name, job, "--output")
                details = f": {job.game}, {job.algo}, {job.hyperparams['n_timesteps']:,} steps"
            lines.append(f"{state:10}{self._folder / name}  run {number}{details}")
        return "\n".join(lines)

    def unfinished_jobs(self) -> dict[str, RunRecord]:
        """Of the chosen runs. One whose folder holds other settings is an error."""
        jobs = {name: self.presets.choice[name] for name in self.chosen.values()}
        return {
            name: job for name, job in jobs.items() if job and run_state(self._folder / name, job, "--output") != "finished"
        }

    def warn_of_changed_code(self) -> None:
        run_folders = [self._folder / name for name in self.chosen.values()]
        changed = {folder: names for folder in run_folders if (names := changed_modules(folder))}
        if changed:
            names = sorted({name for names in changed.values() for name in names})
            warnings.warn(
                f"{', '.join(names)} changed after {len(changed)} of the runs began, such as {next(iter(changed))}. "
                "Those keep the version in their code folder, and new runs get the present one. "
                "To train a run afresh, delete its folder",
                stacklevel=2,
            )
