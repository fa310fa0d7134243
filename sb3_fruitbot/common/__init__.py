"""Checks, dotted paths, errors, signals, intervals and files, which every other package uses."""
