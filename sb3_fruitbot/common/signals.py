"""Turning Ctrl-C, SIGTERM and a closed terminal into an exception, at a moment when the model can be saved."""

import os
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback
from torch.optim.optimizer import register_optimizer_step_post_hook

# Windows has no such signal.
_HANGUP = getattr(signal, "SIGHUP", None)
#: The signals that have come within :func:`deferring_stops`.
_pending: list[int] = []


class StopRequested(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


@contextmanager
def noting_stop_signals(note: Callable[[int], None]) -> Iterator[None]:
    """Each signal to stop calls ``note`` with its number, and ends nothing."""

    def handle(number: int, _: object) -> None:
        if number == _HANGUP:
            _discard_output()
        note(number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    # nohup ignores the signal, so that a run outlives its terminal.
    if _HANGUP is not None and signal.getsignal(_HANGUP) != signal.SIG_IGN:
        numbers.append(_HANGUP)
    with ExitStack() as stack:
        # Python lets only the main thread handle signals.
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield


def _discard_output() -> None:
    """Printing to a closed terminal, or to a pipe that went with it, would raise an error before the model is saved."""
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in (1, 2):
            with suppress(OSError):
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    os.dup2(nowhere.fileno(), descriptor)


@contextmanager
def deferring_stops() -> Iterator[None]:
    """A signal takes effect at the next :func:`stop_if_asked`, after any optimiser's next step, or else at the end."""
    try:
        with noting_stop_signals(_pending.append), register_optimizer_step_post_hook(lambda *_: stop_if_asked()):
            yield
            stop_if_asked()
    finally:
        _pending.clear()


def stop_if_asked() -> None:
    """Raise :class:`StopRequested` if a signal has come. Long loops call this wherever no weight is half changed."""
    if _pending:
        raise StopRequested(_pending[0])


class StopCallback(BaseCallback):
    """Lets a run stop after each env step."""

    def _on_step(self) -> bool:
        stop_if_asked()
        return True
