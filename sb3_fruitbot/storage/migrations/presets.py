"""The presets that a folder began with, if it holds them in an older form, or does not hold them at all."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from sb3_fruitbot.envs.procgen.games import ALL_GAMES_KEY, GAMES

#: An entry by its key in a preset.
Entries = dict[str, Any]
#: These were shipped while folders kept no presets, and are not shipped now.
_RETIRED_PRESETS = (
    *("atari_nature", "best_untuned", "columns", "cs182_sb3"),
    *("mario_a2c_nature", "mario_dqn_linear", "paper_sb3", "ppo_lstm_plain"),
)


class Misfit(NamedTuple):
    """
    A run whose folder has other settings than are chosen for it now.

    :param game: The run's game
    :param chosen: Its entry as it is chosen now
    :param stored: Its entry as the folder has it
    """

    game: str
    chosen: dict[str, Any]
    stored: dict[str, Any]


def migrate_preset(entries: Entries) -> Entries:
    """An entry that was written out for each of the 16 games now stands once, under their common key."""
    first = entries.get("fruitbot")
    if first is None or any(entries.get(game) != first for game in GAMES):
        return entries
    return {ALL_GAMES_KEY: first, **{key: entry for key, entry in entries.items() if key not in GAMES}}


def stand_ins(entries_by_game: Entries) -> dict[str, Entries]:
    """
    A first guess at each preset that is no longer shipped.

    :param entries_by_game: The settings of one of the folder's runs for each of its games
    """
    entries = dict(entries_by_game)
    # A sweep may have further games, whose runs have not begun.
    if procgen_games := [game for game in entries if game in GAMES]:
        entries[ALL_GAMES_KEY] = entries[procgen_games[0]]
        for game in procgen_games:
            del entries[game]
    if not entries:
        return {}
    return dict.fromkeys(_RETIRED_PRESETS, entries)


def guess_presets(
    presets: Mapping[str, Entries], find_misfits: Callable[[Mapping[str, Entries]], Sequence[Misfit]]
) -> dict[str, Entries]:
    """
    The earliest folders hold only each run's own settings. Where those differ from what is chosen now, move the
    differences into a preset. That explains them, unless they are in keys that the user sets.

    :param presets: Those that the user's settings lead to now
    :param find_misfits: Chooses the folder's runs with some presets
    """
    presets = dict(presets)
    misfits = find_misfits(presets)
    # The seeds of one setting all suggest the same.
    for misfit in {repr(each): each for each in misfits}.values():
        for name, entries in presets.items():
            guess = presets | {name: _with_differences(entries, misfit)}
            with suppress(ValueError):
                if len(find_misfits(guess)) < len(misfits):
                    return guess_presets(guess, find_misfits)
    return presets


def _with_differences(entries: Entries, misfit: Misfit) -> Entries:
    """The preset under which the stored settings may have been chosen. Games that share an entry now shared it then."""
    present = entries.get(misfit.game)
    if present is None and misfit.game in GAMES:
        present = entries.get(ALL_GAMES_KEY)
    if present is None:
        return entries
    earlier = deepcopy(present)
    _move_differences(earlier, misfit.chosen, misfit.stored)
    return entries | {key: earlier for key, entry in entries.items() if entry == present}


def _move_differences(target: dict[str, Any], chosen: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
    for key in {**chosen, **stored}:
        if chosen.get(key) == stored.get(key):
            continue
        if all(isinstance(settings.get(key), dict) for settings in (target, chosen, stored)):
            _move_differences(target[key], chosen[key], stored[key])
        elif stored.get(key) is None:
            target.pop(key, None)
        else:
            target[key] = stored[key]
