"""Which games and methods a report shows."""

from collections.abc import Sequence

from sb3_fruitbot.common.checks import check_choice, check_keys
from sb3_fruitbot.report.groups import Group, group_runs, methods_of
from sb3_fruitbot.report.naming import given_name
from sb3_fruitbot.report.published import Published, find_published
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.report.sections import Section, divide


def select(
    runs: Sequence[StoredRun], games: Sequence[str] = (), methods: Sequence[str] = (), published: bool = False
) -> tuple[list[Group], list[Section]]:
    """
    The groups to show, and the same divided into sections.

    :param games: All if empty. A game's own name chooses it in every mode.
    :param methods: All if empty. A name as it was given chooses every recipe that has it.
    :param published: Add the published methods: those that ``methods`` names, or all if it names none
    """
    # Methods are named before any is left out, so that a name means the same in every report on these runs.
    groups = group_runs(runs)
    published_methods: list[Published] = []
    if published:
        published_methods = [each for section in divide(groups) for each in find_published(section.groups)]
    own_names = [*(given_name(group.runs[0]) for group in groups), *methods_of(groups)]
    published_names = [name for each in published_methods for name in (each.method, each.name)]
    check_keys("method", methods, dict.fromkeys([*own_names, *published_names]))

    if games:
        groups = _choose_games(groups, games)
    if methods:
        groups = _choose_methods(groups, methods)
    sections = divide(groups)
    if published:
        # Where a user's method is called PPO too, that name means the user's.
        named = set(methods) - set(own_names)
        for section in sections:
            found = find_published(section.groups)
            section.published = [each for each in found if named & {each.method, each.name}] or found
    return groups, sections


def _choose_games(groups: Sequence[Group], games: Sequence[str]) -> list[Group]:
    valid = sorted({name for group in groups for name in (group.task.game, group.game)})
    chosen = {check_choice("game", game, valid) for game in games}
    return [group for group in groups if chosen & {group.task.game, group.game}]


def _choose_methods(groups: Sequence[Group], methods: Sequence[str]) -> list[Group]:
    chosen = {}
    for method in methods:
        for group in groups:
            if method in (group.method, given_name(group.runs[0])):
                chosen[group.method, group.game] = group
    if not chosen:
        raise ValueError(f"No run on these games is of {' or '.join(methods)}. Their methods: {'; '.join(methods_of(groups))}")
    return list(chosen.values())
