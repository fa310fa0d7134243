"""The seeds of each method on each game."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.report.naming import name_methods
from sb3_fruitbot.report.runs import StoredRun


@dataclass
class Group:
    """The seeds of one method on one game. ``game`` has the mode too, unless that is easy."""

    method: str
    game: str
    runs: list[StoredRun]

    @property
    def finished(self) -> list[StoredRun]:
        return [run for run in self.runs if run.scores]

    @property
    def task(self) -> Task:
        return self.runs[0].record.task

    @property
    def is_unlimited(self) -> bool:
        return self.runs[0].is_unlimited

    @property
    def title(self) -> str:
        """The name of its panel or row, where those of all kinds of levels stand together."""
        return f"{self.game}, unlimited levels" if self.is_unlimited else self.game

    @cached_property
    def track(self) -> reference.Track | None:
        """The published setting that it trained in, if any."""
        return reference.track_of(self.task.config) if isinstance(self.task, ProcgenTask) else None


def group_runs(runs: Sequence[StoredRun]) -> list[Group]:
    groups = []
    for method, of_method in name_methods(runs).items():
        copies: dict[str, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
        for run in of_method:
            copies[_game_and_mode(run)][run.record.run_id].append(run)
        for game, by_id in copies.items():
            seeds = sorted(map(_furthest, by_id.values()), key=lambda run: run.record.seed or 0)
            groups.append(Group(method, game, seeds))
    return groups


def methods_of(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(group.method for group in groups))


def games_of(groups: Sequence[Group]) -> list[str]:
    return sorted({group.game for group in groups})


def _game_and_mode(run: StoredRun) -> str:
    mode = run.record.task.distribution_mode
    return run.record.game if mode in (None, "easy") else f"{run.record.game} ({mode})"


def _furthest(folders: list[StoredRun]) -> StoredRun:
    """However often a run was resumed or copied, it is one seed."""
    return max(folders, key=lambda run: (run.scores is not None, run.frames))
