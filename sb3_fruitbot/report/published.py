"""The published scores that may stand beside some runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sb3_fruitbot.envs.atari.reference import ZOO_SOURCE, zoo_curves
from sb3_fruitbot.envs.atari.task import AtariTask
from sb3_fruitbot.envs.procgen import reference
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.naming import PUBLISHED_SUFFIX
from sb3_fruitbot.report.wording import count_of


@dataclass(frozen=True)
class Published:
    """
    One method's results in one setting.

    :param method: Its name in its paper
    :param setting: In words
    :param scores: A row for each game, with the columns ``mean``, ``std`` and ``normalized``
    """

    method: str
    setting: str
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
    if isinstance(groups[0].task, AtariTask):
        return _find_zoo_results(groups)
    track = next((group.track for group in groups if group.track), None)
    if track is None:
        return []
    tasks = {group.game: group.task for group in groups}
    found = []
    for method, rows in reference.published_scores(track).groupby("method", sort=False):
        scores = rows.set_index("game").loc[[task.game for task in tasks.values()]].set_axis(list(tasks))
        scores["normalized"] = [task.normalize(scores["mean"][game]) for game, task in tasks.items()]
        first = scores.iloc[0]
        sizes = int(first["frames"]), int(scores["runs"].min())
        found.append(Published(method, describe_track(track), first["source"], *sizes, scores))
    return found


def _find_zoo_results(groups: Sequence[Group]) -> list[Published]:
    """Each of the zoo's algorithms at its logged budget nearest to the longest run's, and its PPO at its end too."""
    tasks = {group.game: group.task for group in groups if isinstance(group.task, AtariTask)}
    if not any(group.is_in_published_setting for group in groups):
        return []
    curves = zoo_curves()
    longest = max(run.frames for group in groups for run in group.runs)
    nearest = min(curves["frames"].unique(), key=lambda frames: abs(frames - longest))
    points = [(algo, nearest) for algo in curves["algo"].unique()] + [("ppo", curves["frames"].max())]
    found = []
    for algo, frames in dict.fromkeys(points):
        returns = curves[(curves["algo"] == algo) & (curves["frames"] == frames)].set_index("game")["return"]
        means = {game: returns.get(task.rom, np.nan) if task.is_as_in_the_zoo else np.nan for game, task in tasks.items()}
        scores = pd.DataFrame({"mean": means, "std": np.nan})
        scores["normalized"] = np.array([task.normalize(means[game]) for game, task in tasks.items()], dtype=float)
        name = f"Zoo's {algo.upper()}" if frames == nearest else f"Zoo's {algo.upper()} at its end"
        found.append(Published(name, "training games without sticky actions", ZOO_SOURCE, int(frames), 1, scores))
    return found


def describe_track(track: reference.Track) -> str:
    levels = count_of(track.num_levels, "training level") if track.num_levels else "unlimited training levels"
    return f"{track.distribution_mode} mode with {levels}"


def credit(published: Sequence[Published]) -> str:
    """A sentence for a caption."""
    if not published:
        return ""
    return f"Published scores are for {published[0].setting} ({published[0].source})."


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
