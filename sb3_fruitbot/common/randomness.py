"""The global random numbers of Python, NumPy and torch, from which a user's own code may draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch as th


def seed_globally(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    # torch.manual_seed would queue a call for a GPU that is not in use, on every step.
    th.default_generator.manual_seed(seed)
    if th.cuda.is_initialized():
        th.cuda.manual_seed_all(seed)


class GlobalRandomState:
    """Where the global generators stood when this was made."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy = np.random.get_state()
        self._torch = th.get_rng_state()
        self._cuda = th.cuda.get_rng_state_all() if th.cuda.is_initialized() else []

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        th.set_rng_state(self._torch)
        th.cuda.set_rng_state_all(self._cuda)


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Restore the global random numbers afterwards, so that a validation does not change training."""
    state = GlobalRandomState()
    try:
        yield
    finally:
        state.restore()


class OwnRandomStream:
    """A stream of global random numbers that only the code within :meth:`drawing` uses, however often it comes back."""

    def __init__(self, seed: int) -> None:
        with keeping_random_state():
            seed_globally(seed)
            self._state = GlobalRandomState()

    @contextmanager
    def drawing(self) -> Iterator[None]:
        with keeping_random_state():
            self._state.restore()
            yield
            self._state = GlobalRandomState()
