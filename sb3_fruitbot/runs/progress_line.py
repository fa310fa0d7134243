"""One line that says how a run is going."""

import datetime
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from stable_baselines3.common.logger import KVWriter

_SECONDS_BETWEEN_PLAIN_LINES = 30
_FIGURES: dict[str, Callable[[float], str]] = {
    "time/percent_done": "{:.0f}%".format,
    "time/new_frames": "{:,.0f} new frames".format,
    "time/game_frames": "{:,.0f} frames".format,
    "time/game_fps": "{:,.0f}/s".format,
    "time/seconds_left": lambda seconds: f"{datetime.timedelta(seconds=int(seconds))} left",
    "rollout/ep_rew_mean": "training {:.2f}".format,
    "eval/mean_reward": "validation {:.2f}".format,
    "rollout/completion_rate": "completes {:.0%}".format,
    "paper/ep_rew_mean": "paper {:.2f}".format,
}


def describe_progress(latest: Mapping[str, float | str]) -> str:
    """:param latest: The last value that a run logged under each name"""
    parts = {key: show(float(latest[key])) for key, show in _FIGURES.items() if key in latest}
    if "time/new_frames" in parts:
        parts["time/game_frames"] += " in all"
    return " | ".join(parts.values())


class ProgressLine(KVWriter):
    """In a terminal the line is redrawn. In a file, a new one is written now and then."""

    def __init__(self) -> None:
        self._latest: dict[str, float] = {}
        self._written_at = -float("inf")
        self._is_drawn = False

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        # A run may go on beyond the end of the paper's curve.
        self._latest.pop("paper/ep_rew_mean", None)
        self._latest.update(key_values)
        line = describe_progress(self._latest)
        if sys.stdout.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]:{width}}", end="", flush=True)
            self._is_drawn = True
        elif "eval/mean_reward" in key_values or time.monotonic() - self._written_at >= _SECONDS_BETWEEN_PLAIN_LINES:
            print(line, flush=True)
            self._written_at = time.monotonic()

    def close(self) -> None:
        if self._is_drawn:
            print()
        self._is_drawn = False
