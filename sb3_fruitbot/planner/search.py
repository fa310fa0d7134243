"""Dynamic programming over the lattice."""

from collections.abc import Sequence

import torch as th

from sb3_fruitbot.planner.events import CRASH, FINISH


def move_values(chances: th.Tensor, rewards: Sequence[float], discount: float) -> list[th.Tensor]:
    """
    For each row, the expected return of each move if the best moves follow, as ``(batch, columns, moves)``.

    :param chances: Of each event, shaped ``(batch, rows, columns, events, moves)``.
        Moves go from furthest left to furthest right, lead to the next row, and stop at the outermost columns.
    :param rewards: What each event is worth
    """
    *_, n_columns, _, n_moves = chances.shape
    columns = th.arange(n_columns, device=chances.device)
    moves = th.arange(n_moves, device=chances.device)
    destinations = (columns[:, None] + moves - n_moves // 2).clamp(0, n_columns - 1)
    by_event = chances.unbind(3)
    gains = th.stack([chance * reward for chance, reward in zip(by_event, rewards, strict=True)]).sum(dim=0)
    goes_on = discount * (1 - by_event[CRASH]) * (1 - by_event[FINISH])
    values = [gains[:, -1]]
    for row in reversed(range(chances.shape[1] - 1)):
        values.insert(0, th.addcmul(gains[:, row], goes_on[:, row], values[0].amax(dim=2)[:, destinations]))
    return values
