"""The grids of runs of ``sb3-fruitbot sweep``."""
