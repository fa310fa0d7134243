"""Normalised scores across games, with the statistics of Agarwal et al. 2021, https://arxiv.org/abs/2108.13264."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from rliable import library, metrics

from sb3_fruitbot.intervals import interquartile_mean
from sb3_fruitbot.report.naming import Group
from sb3_fruitbot.report.runs import StoredRun

#: Resampling two seeds gives only three different means.
MIN_SEEDS = 3
_RESAMPLES = 2000
_CURVE_POINTS = 10
#: With more, each is compared only with the first.
_MAX_METHODS_IN_ALL_PAIRS = 6


class Estimate(NamedTuple):
    """``interval`` is the 95% stratified bootstrap interval, shaped ``(2, ...)``, or ``None`` with too few seeds."""

    value: np.ndarray
    interval: np.ndarray | None


class Benchmark:
    """The finished runs on the games that all methods share, as ``(seeds, games)`` for each method."""

    def __init__(self, groups: Sequence[Group]) -> None:
        scored: dict[str, dict[str, list[StoredRun]]] = {}
        for group in groups:
            if runs := [run for run in group.runs if run.normalized("unseen") is not None]:
                scored.setdefault(group.method, {})[group.game] = runs
        every_game = sorted({game for by_game in scored.values() for game in by_game})
        self.games = [game for game in every_game if all(game in by_game for by_game in scored.values())]
        # The bootstrap needs as many seeds on each game.
        self.runs = {
            method: list(zip(*(by_game[game] for game in self.games), strict=False))
            for method, by_game in scored.items()
            if self.games
        }
        self.notes = []
        if left_out := [game for game in every_game if game not in self.games]:
            self.notes.append(f"Not every method has a finished run on {', '.join(left_out)}, so those are left out.")
        for method, seeds in self.runs.items():
            if any(len(scored[method][game]) > len(seeds) for game in self.games):
                self.notes.append(f"{method} has more seeds on some games than on others, so the first {len(seeds)} are used.")
        if few := [method for method, seeds in self.runs.items() if len(seeds) < MIN_SEEDS]:
            self.notes.append(f"Too few seeds for an interval, which needs {MIN_SEEDS} on each game: {', '.join(few)}.")

    def scores(self, method: str, label: str = "unseen") -> np.ndarray:
        return self._each(method, lambda run: run.normalized(label))

    def summary(self, method: str) -> Estimate:
        """The mean, the median and the interquartile mean."""
        functions = metrics.aggregate_mean, metrics.aggregate_median, metrics.aggregate_iqm
        return _estimate(lambda scores: np.array([function(scores) for function in functions]), self.scores(method))

    def gap(self, method: str) -> Estimate:
        return _estimate(lambda gaps: np.array([gaps.mean()]), self.scores(method, "training") - self.scores(method))

    def improvements(self) -> dict[tuple[str, str], Estimate]:
        """The chance that a run of the first method beats one of the second, on a game drawn at random."""
        pairs = [(later, earlier) for earlier, later in itertools.combinations(self.runs, 2)]
        found = {}
        for pair in pairs if len(self.runs) <= _MAX_METHODS_IN_ALL_PAIRS else pairs[: len(self.runs) - 1]:
            first, second = map(self.scores, pair)
            value = np.array([metrics.probability_of_improvement(first, second)])
            found[pair] = Estimate(value, _estimate(_share_of_wins, first, second).interval)
        return found

    def profile(self, method: str, thresholds: np.ndarray) -> Estimate:
        """The share of runs that score above each threshold."""
        return _estimate(lambda scores: (scores[..., None] > thresholds).mean(axis=(0, 1)), self.scores(method))

    def sample_efficiency(self, method: str, column: str) -> tuple[np.ndarray, Estimate] | None:
        """Frames, and the interquartile mean of a curve there, over the frames that all the method's runs have logged."""
        curves = [run.curve(column)[0] for seed in self.runs[method] for run in seed]
        if any(len(curve) < 2 for curve in curves):
            return None
        first, last = max(curve.min() for curve in curves), min(curve.max() for curve in curves)
        frames = np.linspace(first, last, _CURVE_POINTS)

        def resample(run: StoredRun) -> Any:
            return run.record.task.normalize(np.interp(frames, *run.curve(column)))

        return frames, _estimate(
            lambda scores: interquartile_mean(scores.reshape(-1, len(frames))), self._each(method, resample)
        )

    def _each(self, method: str, read: Callable[[StoredRun], Any]) -> np.ndarray:
        return np.array([[read(run) for run in seed] for seed in self.runs[method]], dtype=float)


def _share_of_wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """rliable's probability of improvement, at a speed that allows thousands of resamples."""
    return np.array([(np.sign(first[:, None] - second[None]).mean() + 1) / 2])


def _estimate(statistic: Callable[..., np.ndarray], *scores: np.ndarray) -> Estimate:
    if min(map(len, scores)) < MIN_SEEDS:
        return Estimate(statistic(*scores), None)
    # rliable draws from NumPy's global generator. The same runs should give the same report.
    state = np.random.get_state()
    try:
        np.random.seed(0)
        values, intervals = library.get_interval_estimates(
            {"": scores[0] if len(scores) == 1 else scores}, statistic, reps=_RESAMPLES
        )
    finally:
        np.random.set_state(state)
    return Estimate(values[""], intervals[""])
