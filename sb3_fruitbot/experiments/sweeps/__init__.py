"""The grids of runs of ``sb3-fruitbot sweep``."""

#: Of a sweep, and of a report.
MAX_RUNS = 2000
