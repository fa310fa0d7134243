"""The published scores that may stand beside some runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.naming import PUBLISHED_SUFFIX
from sb3_fruitbot.report.wording import count_of


@dataclass(frozen=True)
class Published:
    """
    One method's results on one track.

    :param method: Its name in its paper
    :param scores: A row for each game, with the columns ``mean``, ``std`` and ``normalized``
    """

    method: str
    track: reference.Track
    source: str
    frames: int
    n_seeds: int
    scores: pd.DataFrame

    @property
    def name(self) -> str:
        return self.method + PUBLISHED_SUFFIX


def find_published(groups: Sequence[Group]) -> list[Published]:
    """
    The published methods on the games of ``groups``, or none if no group trained in a published setting.

    :param groups: Those of one section, in which there is one track at most
    """
    track = next((group.track for group in groups if group.track), None)
    if track is None:
        return []
    tasks = {group.game: group.task for group in groups}
    found = []
    for method, rows in reference.published_scores(track).groupby("method", sort=False):
        scores = rows.set_index("game").loc[[task.game for task in tasks.values()]].set_axis(list(tasks))
        scores["normalized"] = [task.normalize(scores["mean"][game]) for game, task in tasks.items()]
        first = scores.iloc[0]
        found.append(Published(method, track, first["source"], int(first["frames"]), int(scores["runs"].min()), scores))
    return found


def describe_track(track: reference.Track) -> str:
    levels = count_of(track.num_levels, "training level") if track.num_levels else "unlimited training levels"
    return f"{track.distribution_mode} mode with {levels}"


def credit(published: Sequence[Published]) -> str:
    """A sentence for a caption."""
    if not published:
        return ""
    return f"Published scores are for {describe_track(published[0].track)} ({published[0].source})."


def describe_unpublished(groups: Sequence[Group]) -> list[str]:
    """A sentence for each Procgen setting among ``groups`` that the paper did not run."""
    methods: dict[str, dict[str, None]] = {}
    for group in groups:
        if isinstance(group.task, ProcgenTask) and group.track is None:
            config = group.task.config
            setting = describe_track(reference.Track(config.distribution_mode, config.to_kwargs()["num_levels"]))
            if config.levels.start:
                setting += f" from level {config.levels.start}"
            if config.visual_options:
                setting += " and changed visuals"
            methods.setdefault(setting, {})[group.method] = None
    return [f"There is no published result for {setting} (used by {'; '.join(names)})." for setting, names in methods.items()]
