"""An env's actions as one numbered list, with their names."""

import enum
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

#: Each has an output of its own, and has to be tried.
MAX_ACTIONS = 512


def names_of_actions(env: gym.Env[Any, Any]) -> list[str]:
    """From ``get_action_meanings()``, ``action_names``, or an enum ``actions``. Empty if the env has none of those."""
    if env.has_wrapper_attr("get_action_meanings"):
        return list(env.get_wrapper_attr("get_action_meanings")())
    game = env.unwrapped
    if hasattr(game, "action_names"):
        return list(game.action_names)
    actions = getattr(game, "actions", ())
    if isinstance(actions, enum.EnumMeta | list | tuple):
        return [getattr(action, "name", str(action)) for action in actions]  # type: ignore[var-annotated]
    return []


class DiscreteActions(gym.ActionWrapper[Any, Any, Any]):
    """
    Give an env one numbered action for each of its own, or for each combination of its ``MultiDiscrete`` choices or
    ``MultiBinary`` buttons. There can be 512 at most. A pad with more combinations gets those with the fewest buttons.

    :param env: Any env with such actions
    :param names: Of the actions, or of the buttons, or a list for each choice. The general recipe reads which way an
        action moves from words such as ``left`` or ``north``. By default, the env's own names, if it has any.
    """

    def __init__(self, env: gym.Env[Any, Any], names: Sequence[Any] | None = None) -> None:
        super().__init__(env)
        space = env.action_space
        if isinstance(space, spaces.Discrete):
            choices = [range(int(space.start), int(space.start + space.n))]
        elif isinstance(space, spaces.MultiDiscrete):
            choices = [range(start, start + count) for start, count in zip(space.start.flat, space.nvec.flat, strict=True)]
        elif isinstance(space, spaces.MultiBinary):
            choices = [range(2)] * math.prod(space.shape)
        else:
            raise ValueError(
                "DiscreteActions, with which the general recipe starts, needs Discrete, MultiDiscrete or MultiBinary "
                f"actions, not {space}"
            )
        rows = _pads(len(choices)) if isinstance(space, spaces.MultiBinary) else _combinations(choices, space)
        #: For each action, the env's own.
        self.own_actions = np.array(rows, space.dtype).reshape(len(rows), *(space.shape or ()))
        self.action_space = spaces.Discrete(len(rows))

        words = self._words_for(choices, names)
        self._names = []
        if words:
            for row in rows:
                parts = (of_choice[value - choice.start] for of_choice, value, choice in zip(words, row, choices, strict=True))
                self._names.append(" ".join(filter(None, parts)) or "NOOP")

    def action(self, action: Any) -> Any:
        return self.own_actions[action].copy()

    def get_action_meanings(self) -> list[str]:
        return self._names

    def _words_for(self, choices: Sequence[range], given: Sequence[Any] | None) -> list[list[str]]:
        """For each choice, the name of each of its values. The env's own names are passed over if they do not fit."""
        names: Any = given
        if given is None and self.env.has_wrapper_attr("buttons"):
            names = self.env.get_wrapper_attr("buttons")
        if given is None and not isinstance(names, list | tuple):
            names = names_of_actions(self.env)
        space = self.env.action_space
        words: list[Any] = []
        if isinstance(names, list | tuple):
            words = list(names)
        if isinstance(space, spaces.Discrete):
            words = [words]
        elif isinstance(space, spaces.MultiBinary):
            words = [["", name or ""] for name in words]
        counts = [len(each) if isinstance(each, list | tuple) else 0 for each in words]
        if counts == [len(choice) for choice in choices]:
            return [list(map(str, each)) for each in words]
        if given is not None:
            raise ValueError(
                f"The names {given!r} do not fit the actions {space}. Give a list with a name for each action or button, "
                "or for MultiDiscrete a list of names for each choice"
            )
        return []


def _combinations(choices: Sequence[range], space: spaces.Space[Any]) -> list[tuple[int, ...]]:
    count = math.prod(map(len, choices))
    if count > MAX_ACTIONS:
        raise ValueError(f"{space} has {count:,} actions, and there can be {MAX_ACTIONS} at most. Offer fewer with a wrapper")
    return list(itertools.product(*choices))


def _pads(n_buttons: int) -> list[tuple[int, ...]]:
    """Which buttons each action holds, from none to as many as there is room for."""
    if n_buttons >= MAX_ACTIONS:
        raise ValueError(f"A pad can have {MAX_ACTIONS - 1} buttons at most, not {n_buttons:,}")
    pads: list[tuple[int, ...]] = []
    for n_held in range(n_buttons + 1):
        if len(pads) + math.comb(n_buttons, n_held) > MAX_ACTIONS:
            warnings.warn(
                f"{n_buttons} buttons have too many combinations, so the agent holds {n_held - 1} at most. "
                "ButtonCombos lets you choose them",
                stacklevel=2,
            )
            break
        held = itertools.combinations(range(n_buttons), n_held)
        pads += [tuple(int(button in chosen) for button in range(n_buttons)) for chosen in held]
    return pads
