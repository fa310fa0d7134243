"""Normalised scores across games, with the statistics of Agarwal et al. 2021, https://arxiv.org/abs/2108.13264."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rliable import library, metrics
from scipy import stats

from sb3_fruitbot.common.intervals import interquartile_mean
from sb3_fruitbot.envs.procgen.games import GAMES
from sb3_fruitbot.report.curves import learning_curve
from sb3_fruitbot.report.groups import Group, methods_of
from sb3_fruitbot.report.published import Published
from sb3_fruitbot.report.runs import StoredRun
from sb3_fruitbot.report.sections import ScoredOn, Section
from sb3_fruitbot.report.wording import count_of, describe_frames, describe_seeds

#: Resampling two seeds gives only three different means.
MIN_SEEDS = 3
_RESAMPLES = 2000
_MAX_CURVE_POINTS = 20
#: Runs that log at the same steps differ a little in frames, because an episode's end cuts a held action short.
_FRAME_TOLERANCE = 0.05
#: With more, each is compared only with the first.
_MAX_METHODS_IN_ALL_PAIRS = 6


class Estimate(NamedTuple):
    """
    Some statistics, with their 95% intervals.

    :param interval: Shaped ``(2, ...)``, or ``None`` with too few seeds. It is NaN where no resample gave another value.
    """

    value: np.ndarray
    interval: np.ndarray | None


class Size(NamedTuple):
    """How much training stands behind a method's aggregates. ``n_seeds`` is on each game, and ``seeds`` says which."""

    frames: str
    n_seeds: int
    seeds: str = ""


class Benchmark:
    """
    The methods of a section that have a finished run on each of some games.

    :param games: Every statistic is over exactly these
    """

    def __init__(self, section: Section, games: Sequence[str]) -> None:
        self.section = section
        self.games = list(games)
        scored = _scored_groups(section)
        covering = {method: by_game for method, by_game in scored.items() if set(games) <= set(by_game)}
        self.groups = [by_game[game] for by_game in covering.values() for game in games]
        #: Each method's runs, as ``(seeds, games)``. The bootstrap needs as many seeds on each game.
        self.runs = {
            method: list(zip(*(by_game[game].finished for game in games), strict=False))
            for method, by_game in covering.items()
        }
        self.published: Sequence[Published] = []
        if any(group.is_in_published_setting for group in self.groups):
            self.published = section.published

    @property
    def coverage(self) -> str:
        """Which games this is over, in words that cannot be taken for all of Procgen."""
        names = dict.fromkeys(group.task.game for group in self.groups)
        if self.section.scored_on is ScoredOn.ATARI:
            return f"{count_of(len(self.games), 'Atari game')} ({', '.join(names)})"
        if len(self.games) == len(GAMES):
            return f"all {len(GAMES)} games"
        return f"{len(self.games)} of the {len(GAMES)} games ({', '.join(names)})"

    @property
    def notes(self) -> list[str]:
        """What was left out, and why."""
        notes = []
        if absent := [method for method in methods_of(self.section.groups) if method not in self.runs]:
            notes.append(f"Left out for lack of a finished run on each of these games: {'; '.join(absent)}.")
        for method, seeds in self.runs.items():
            if any(len(group.finished) > len(seeds) for group in self.groups if group.method == method):
                notes.append(
                    f"{method} has more seeds on some games, so each game counts its first {count_of(len(seeds), 'seed')}."
                )
        if few := [method for method, seeds in self.runs.items() if len(seeds) < MIN_SEEDS]:
            notes.append(
                f"Too few seeds for an interval or a probability, which need {MIN_SEEDS} on each game: {'; '.join(few)}."
            )
        return notes

    def all_runs(self, method: str) -> list[StoredRun]:
        return [run for seed in self.runs[method] for run in seed]

    def scores(self, method: str) -> np.ndarray:
        return self._each(method, lambda run: run.normalized(run.all_scores[-1].label))

    @cached_property
    def sizes(self) -> dict[str, Size]:
        """For the same methods as :attr:`summaries`."""
        found = {}
        for method, seeds in self.runs.items():
            runs = self.all_runs(method)
            frames = describe_frames([run.frames for run in runs])
            found[method] = Size(frames, len(seeds), describe_seeds(run.record.seed for run in runs))
        for published in self.published:
            found[published.name] = Size(describe_frames([published.frames]), published.n_seeds)
        return found

    @cached_property
    def summaries(self) -> dict[str, Estimate]:
        """Each method's mean, median and interquartile mean. The published methods come last."""
        found = {method: _estimate(_summarize, self.scores(method)) for method in self.runs}
        for published in self.published:
            means = published.scores["normalized"][self.games]
            # An interquartile mean needs each run's score, and only their mean is shipped.
            found[published.name] = Estimate(np.array([means.mean(skipna=False), means.median(skipna=False), np.nan]), None)
        return found

    def gap(self, method: str) -> Estimate | None:
        """The mean score on training levels minus that on unseen levels, where the two are kept apart."""
        if self.section.scored_on is not ScoredOn.UNSEEN:
            return None
        training = self._each(method, lambda run: run.normalized("training"))
        return _estimate(lambda gaps: np.array([gaps.mean()]), training - self.scores(method))

    def improvements(self) -> dict[tuple[str, str], Estimate | None]:
        """The chance that a run of the first method beats one of the second, on a game drawn at random."""
        pairs = [(later, earlier) for earlier, later in itertools.combinations(self.runs, 2)]
        if len(self.runs) > _MAX_METHODS_IN_ALL_PAIRS:
            pairs = pairs[: len(self.runs) - 1]
        return {pair: _probability_of_improvement(*map(self.scores, pair)) for pair in pairs}

    def profile(self, method: str, thresholds: np.ndarray) -> Estimate:
        """The share of runs that score above each threshold."""
        return _estimate_share(lambda scores: (scores[..., None] > thresholds).mean(axis=(0, 1)), self.scores(method))

    def sample_efficiency(self, method: str, column: str) -> tuple[np.ndarray, Estimate] | None:
        """The frames at which every run of the method logged ``column``, and the interquartile mean of what they logged."""
        runs = self.all_runs(method)
        points = _shared_points([learning_curve(run, column) for run in runs])
        if not points.size:
            return None
        frames, returns = points[:, 0], points[:, 1]
        scores = np.array([run.record.task.normalize(row) for run, row in zip(runs, returns, strict=True)])
        by_seed_and_game = scores.reshape(len(self.runs[method]), len(self.games), -1)
        estimate = _estimate(lambda sample: interquartile_mean(sample.reshape(len(runs), -1)), by_seed_and_game)
        return frames.mean(axis=0), estimate

    def _each(self, method: str, read: Callable[[StoredRun], float | None]) -> np.ndarray:
        return np.array([[read(run) for run in seed] for seed in self.runs[method]], dtype=float)


def find_benchmarks(section: Section) -> list[Benchmark]:
    """A benchmark for each set of games that a method has finished, and for the games that all share; largest first."""
    sets = [frozenset(by_game) for by_game in _scored_groups(section).values()]
    if not sets:
        return []
    if shared := frozenset.intersection(*sets):
        sets.append(shared)
    return [Benchmark(section, sorted(games)) for games in sorted(dict.fromkeys(sets), key=len, reverse=True)]


def _scored_groups(section: Section) -> dict[str, dict[str, Group]]:
    """The groups that have a normalised score, by method and game."""
    scored: dict[str, dict[str, Group]] = {}
    for group in section.groups:
        if group.finished and group.task.normalize(0.0) is not None:
            scored.setdefault(group.method, {})[group.game] = group
    return scored


def _shared_points(curves: Sequence[np.ndarray]) -> np.ndarray:
    """The points that all curves have at nearly the same frames, as ``(curves, 2, points)``. None is interpolated."""
    grid = min((frames for frames, _ in curves), key=len)
    if not grid.size:
        return np.empty((len(curves), 2, 0))
    nearest = np.array([curve[:, np.abs(curve[0] - grid[:, None]).argmin(axis=1)] for curve in curves])
    (shared,) = np.nonzero((np.abs(nearest[:, 0] - grid) <= _FRAME_TOLERANCE * grid).all(axis=0))
    # A training curve has more points than the bootstrap has time for. Counting from the end keeps the last one.
    stride = len(shared) // (_MAX_CURVE_POINTS + 1) + 1
    return nearest[..., shared[::-stride][::-1]]


def _summarize(scores: np.ndarray) -> np.ndarray:
    return np.array([metrics.aggregate_mean(scores), metrics.aggregate_median(scores), metrics.aggregate_iqm(scores)])


def _share_of_wins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """rliable's probability of improvement, at a speed that allows thousands of resamples."""
    return np.array([(np.sign(first[:, None] - second[None]).mean() + 1) / 2])


def _probability_of_improvement(first: np.ndarray, second: np.ndarray) -> Estimate | None:
    """``None`` with too few seeds: one run against one would always give 0 or 1."""
    if min(len(first), len(second)) < MIN_SEEDS:
        return None
    value = np.array([metrics.probability_of_improvement(first, second)])
    return Estimate(value, _estimate_share(_share_of_wins, first, second).interval)


def _estimate_share(statistic: Callable[..., np.ndarray], *scores: np.ndarray) -> Estimate:
    """
    :func:`_estimate` for a share of runs, or of pairs of runs. Where all resamples agree, as when one method's runs beat
    all of another's, the interval is Clopper and Pearson's, for as many trials as share no run.
    """
    value, interval = _estimate(statistic, *scores)
    if interval is None:
        return Estimate(value, None)
    n_trials = min(each.size for each in scores)
    hits = value * n_trials
    low = np.where(value > 0, stats.beta.ppf(0.025, hits, n_trials - hits + 1), 0)
    high = np.where(value < 1, stats.beta.ppf(0.975, hits + 1, n_trials - hits), 1)
    return Estimate(value, np.where(np.isnan(interval), [low, high], interval).clip(0, 1))


def _estimate(statistic: Callable[..., np.ndarray], *scores: np.ndarray) -> Estimate:
    """:param scores: Of one method or of two, each shaped ``(seeds, games, ...)``"""
    value = statistic(*scores)
    n_seeds = min(map(len, scores))
    if n_seeds < MIN_SEEDS:
        return Estimate(value, None)
    low, high = _bootstrap(statistic, scores)
    interval = value + _widening(n_seeds, n_games=scores[0].shape[1]) * (np.array([low, high]) - value)
    return Estimate(value, np.where(np.isclose(low, high), np.nan, interval))


def _bootstrap(statistic: Callable[..., np.ndarray], scores: Sequence[np.ndarray]) -> np.ndarray:
    # rliable draws from NumPy's global generator. The same runs should give the same report.
    state = np.random.get_state()
    try:
        np.random.seed(0)
        samples = scores[0] if len(scores) == 1 else scores
        _, intervals = library.get_interval_estimates({"": samples}, statistic, reps=_RESAMPLES)
    finally:
        np.random.set_state(state)
    return intervals[""]


def _widening(n_seeds: int, n_games: int) -> float:
    """
    How much wider than the bootstrap's an interval must be. Resampling few seeds understates their variance, and takes
    it as known. With three seeds of one game, its "95%" interval holds the true mean three times in four.
    """
    degrees_of_freedom = n_games * (n_seeds - 1)
    return (n_seeds / (n_seeds - 1)) ** 0.5 * stats.t.ppf(0.975, degrees_of_freedom) / stats.norm.ppf(0.975)
