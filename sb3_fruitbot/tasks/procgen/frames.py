"""Telling frames that come straight from a game, whose actions are its own 15 keys, from those of a wrapped one."""

import weakref
from typing import Any

import numpy as np

_unwrapped: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


def mark_unwrapped(frames: np.ndarray) -> np.ndarray:
    _unwrapped[id(frames)] = frames
    return frames


def is_unwrapped(observation: Any) -> bool:
    return id(observation) in _unwrapped
