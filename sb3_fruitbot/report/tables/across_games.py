"""The statistics of a benchmark. Each table and each row of data says which games and seeds it covers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sb3_fruitbot.report.aggregates import MIN_SEEDS, Benchmark, Estimate
from sb3_fruitbot.report.published import credit
from sb3_fruitbot.report.tables.table import MISSING, Cell, Table, mark_best

_STATISTICS = ["mean", "median", "IQM", "train-test gap"]
_COVERAGE = ["games", "game names", "levels"]
AGGREGATE_COLUMNS = ["method", "frames", "seeds", *_STATISTICS, *_COVERAGE, "seed numbers"]
IMPROVEMENT_COLUMNS = ["method", "against", "probability of improvement", *_COVERAGE, "seeds", "seeds against"]
_INTERVALS = "Square brackets hold 95% stratified bootstrap intervals, widened as Student's are for few seeds."


def aggregates(benchmark: Benchmark) -> tuple[pd.DataFrame, Table]:
    """Each method's mean, median, interquartile mean and gap: as data, and as a table to read."""
    data, sizes, summaries, gaps = [], [], [], []
    for method, summary in benchmark.summaries.items():
        size = benchmark.sizes[method]
        statistics = [_cell(summary, index) for index in range(len(summary.value))]
        gap = MISSING
        if method in benchmark.runs:
            gap = _cell(benchmark.gap(method))
        data.append([method, size.frames, size.n_seeds, *map(_as_data, [*statistics, gap]), *_coverage(benchmark), size.seeds])
        sizes.append([Cell(method), Cell(size.frames), Cell(str(size.n_seeds), detail=size.seeds and f"(no. {size.seeds})")])
        summaries.append(statistics)
        gaps.append(gap)

    columns: list[Sequence[Cell]] = list(zip(*sizes, strict=True))
    for column in zip(*summaries, strict=True):
        if any(cell is MISSING for cell in column):
            # The method whose score is not known might have the highest.
            columns.append(column)
        else:
            columns.append(mark_best(column))
    header = ["Method", "Frames", "Seeds", "Mean", "Median", "IQM"]
    caption = [f"Normalised return {_scope(benchmark)}. IQM is the interquartile mean."]
    if any(gap is not MISSING for gap in gaps):
        columns.append(gaps)
        header.append("Gap")
        caption.append("The gap is the mean on training levels minus the mean on unseen levels.")
    caption.append("Seeds are counted on each game, and bold marks the highest of a complete column.")
    if any(summary.interval is not None for summary in benchmark.summaries.values()):
        caption.append(_INTERVALS)
    caption.append(credit(benchmark.published))
    body = [list(row) for row in zip(*columns, strict=True)]
    return pd.DataFrame(data, columns=AGGREGATE_COLUMNS), Table(" ".join(caption).strip(), list(map(Cell, header)), body)


def improvements(benchmark: Benchmark) -> tuple[pd.DataFrame, Table]:
    """The probability of improvement for pairs of methods: as data, and as a table to read."""
    data, body = [], []
    for pair, estimate in benchmark.improvements().items():
        probability = _cell(estimate)
        n_seeds = [len(benchmark.runs[method]) for method in pair]
        data.append([*pair, _as_data(probability), *_coverage(benchmark), *n_seeds])
        body.append([*map(Cell, pair), Cell("{} and {}".format(*n_seeds)), probability])
    caption = f"The probability that a run of one method beats a run of another, {_scope(benchmark)}."
    if any(row[-1] is MISSING for row in body):
        caption += f" It needs {MIN_SEEDS} seeds of both."
    if any(row[-1].detail for row in body):
        caption += f" {_INTERVALS}"
    header = [Cell(name) for name in ("Method", "Against", "Seeds", "Probability")]
    return pd.DataFrame(data, columns=IMPROVEMENT_COLUMNS), Table(caption, header, body, n_keys=2)


def _scope(benchmark: Benchmark) -> str:
    return f"across {benchmark.coverage}, on {benchmark.section.describe_scores(benchmark.groups)}"


def _coverage(benchmark: Benchmark) -> list[int | str]:
    return [len(benchmark.games), ", ".join(benchmark.games), benchmark.section.levels]


def _cell(estimate: Estimate | None, index: int = 0) -> Cell:
    if estimate is None or np.isnan(estimate.value[index]):
        return MISSING
    cell = Cell.score(estimate.value[index], 3)
    if estimate.interval is None or np.isnan(estimate.interval[0, index]):
        return cell
    return replace(cell, detail="[{:.3f}, {:.3f}]".format(*estimate.interval[:, index]))


def _as_data(cell: Cell) -> str | None:
    return None if cell is MISSING else str(cell)
