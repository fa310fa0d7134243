"""Runs divided by what their final scores mean, so that no table mixes modes, or unseen levels with training levels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from sb3_fruitbot.envs.atari.task import AtariTask
from sb3_fruitbot.envs.procgen.task import ProcgenTask
from sb3_fruitbot.report.groups import Group
from sb3_fruitbot.report.published import Published


class ScoredOn(Enum):
    """What a run's final model played, in the order of the page's sections."""

    UNSEEN = "unseen levels"
    UNLIMITED = "unlimited levels"
    TRAINING = "training levels"
    ATARI = "whole Atari games"
    TEST = "test episodes"


_EXPLANATIONS = {
    ScoredOn.UNSEEN: "Each final model played levels that were kept out of its training.",
    ScoredOn.UNLIMITED: (
        "These runs drew their training levels from about two billion, and so hardly ever met one twice. "
        "Each final model played fresh levels, which were not held out, but are very unlikely to have come up in training. "
        "So there is no gap between training and testing to measure."
    ),
    ScoredOn.TRAINING: "These runs kept no level out of training, so their scores say nothing about new levels.",
    ScoredOn.ATARI: "Each final model played whole games, with all their lives. Normalised, 0 is random and 1 is human.",
    ScoredOn.TEST: "These games have no generated levels. Each final model played test episodes, or its held-out stages.",
}


@dataclass
class Section:
    """
    :param mode: Procgen's distribution mode, or ``None`` for other games
    :param published: The published methods that are shown beside the groups
    """

    scored_on: ScoredOn
    mode: str | None
    groups: list[Group]
    published: Sequence[Published] = ()

    @property
    def levels(self) -> str:
        """Such as ``unseen levels in easy mode``."""
        return f"{self.scored_on.value} in {self.mode} mode" if self.mode else self.scored_on.value

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self.scored_on]

    @property
    def notes(self) -> list[str]:
        """What makes its scores less comparable than they look."""
        starts: dict[str, set[int]] = defaultdict(set)
        for group in self.groups:
            starts[group.game] |= {run.scores.start_level for run in group.runs if run.scores}
        games = sorted(game for game, found in starts.items() if len(found) > 1)
        return [f"On {', '.join(games)}, not all runs were tested on the same levels."] if games else []

    def describe_training(self, groups: Sequence[Group]) -> str:
        """Such as ``easy mode with 200 training levels``, for some of the section's groups."""
        if self.scored_on is ScoredOn.ATARI:
            return "whole games"
        if self.scored_on is ScoredOn.UNLIMITED:
            return f"{self.mode} mode with unlimited training levels"
        counts = sorted({len(group.task.levels) for group in groups})
        return f"{self.mode} mode with {' or '.join(f'{count:,}' for count in counts)} training levels"

    def describe_scores(self, groups: Sequence[Group]) -> str:
        """What some of the section's groups played, for a caption."""
        if self.scored_on is ScoredOn.UNSEEN:
            return f"unseen levels, in {self.describe_training(groups)}"
        return self.levels


def divide(groups: Sequence[Group]) -> list[Section]:
    found = defaultdict(list)
    for group in groups:
        found[_scored_on(group), group.task.distribution_mode].append(group)
    sections = [Section(scored_on, mode, members) for (scored_on, mode), members in found.items()]
    return sorted(sections, key=lambda section: (list(ScoredOn).index(section.scored_on), section.mode or ""))


def _scored_on(group: Group) -> ScoredOn:
    if isinstance(group.task, AtariTask):
        return ScoredOn.ATARI
    if not isinstance(group.task, ProcgenTask):
        return ScoredOn.TEST
    if group.is_unlimited:
        return ScoredOn.UNLIMITED
    if group.runs[0].record.split.test is None:
        return ScoredOn.TRAINING
    return ScoredOn.UNSEEN
