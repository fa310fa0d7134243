"""The seeds of each method on each game."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sb3_fruitbot.envs.atari.task import AtariTask
from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.envs.task import Task
from sb3_fruitbot.report.naming import name_methods
from sb3_fruitbot.report.runs import StoredRun


@dataclass
class Group:
    """
    The seeds of one method on one game.

    :param game: It has the mode too, unless that is easy
    :param runs: One for each seed
    :param n_repeats: How many further runs were left out, because they had the seed of one of these
    """

    method: str
    game: str
    runs: list[StoredRun]
    n_repeats: int = 0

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

    @property
    def is_in_published_setting(self) -> bool:
        return self.track is not None or (isinstance(self.task, AtariTask) and self.task.reference_curve() is not None)

    @cached_property
    def track(self) -> reference.Track | None:
        """The published setting that it trained in, if any."""
        if not isinstance(self.task, ProcgenTask):
            return None
        return reference.track_of(self.task.config)


def group_runs(runs: Sequence[StoredRun]) -> list[Group]:
    groups = []
    for method, of_method in name_methods(runs).items():
        by_game = defaultdict(list)
        for run in of_method:
            by_game[_game_and_mode(run)].append(run)
        for game, on_game in by_game.items():
            # However often a run was resumed or copied, it is one run.
            distinct = _furthest_of_each(on_game, lambda run: run.record.run_id)
            seeds = _furthest_of_each(distinct, _source_of_chance)
            seeds.sort(key=lambda run: run.record.seed or 0)
            groups.append(Group(method, game, seeds, n_repeats=len(distinct) - len(seeds)))
    return groups


def methods_of(groups: Sequence[Group]) -> list[str]:
    return list(dict.fromkeys(group.method for group in groups))


def games_of(groups: Sequence[Group]) -> list[str]:
    return sorted({group.game for group in groups})


def _game_and_mode(run: StoredRun) -> str:
    mode = run.record.task.distribution_mode
    return run.record.game if mode in (None, "easy") else f"{run.record.game} ({mode})"


def _source_of_chance(run: StoredRun) -> int | str:
    """Runs with one seed draw the same random numbers, so they are one sample. Each run without a seed draws its own."""
    return run.record.run_id if run.record.seed is None else run.record.seed


def _furthest_of_each(runs: Sequence[StoredRun], key: Callable[[StoredRun], Hashable]) -> list[StoredRun]:
    """Of the runs that share a key, the one that has got furthest, or else the first. Its score plays no part."""
    alike = defaultdict(list)
    for run in runs:
        alike[key(run)].append(run)
    return [max(each, key=_progress) for each in alike.values()]


def _progress(run: StoredRun) -> tuple[bool, int, int]:
    if run.scores is None:
        return False, run.frames, 0
    return True, run.frames, run.scores.n_episodes
