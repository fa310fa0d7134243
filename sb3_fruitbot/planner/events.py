"""What can happen during a move, and how to read it from the game's rewards."""

import torch as th

EVENTS = ("fruit", "other_food", "crash", "finish", "missed_present")
CRASH = EVENTS.index("crash")
FINISH = EVENTS.index("finish")

_OTHER_FOOD = -4
_PRESENT = 10


def read_events(rewards: th.Tensor, dones: th.Tensor) -> th.Tensor:
    """Which of ``EVENTS`` happened in each step, as 0 or 1 along a new last axis."""
    n_presents = dones * (rewards / _PRESENT).round().clamp(min=0)
    food = rewards - _PRESENT * n_presents
    had_fruit = (food > 0) | (food % _OTHER_FOOD != 0)
    return th.stack([had_fruit, food < 0, dones & (n_presents == 0), n_presents > 0, n_presents == 1], dim=-1).float()


def event_rewards(other_food: float, crash: float, missed_present: float) -> tuple[float, ...]:
    """What each of ``EVENTS`` is worth in fruit, counted from a finish with both presents."""
    return 1.0, other_food, crash, 0.0, missed_present
