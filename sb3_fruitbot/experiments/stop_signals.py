"""Turning Ctrl-C and SIGTERM into an exception at a moment when the model can be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback


@contextmanager
def noting_stop_signals(note: Callable[[int], None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM call ``note`` with their number, and have no other effect."""
    with ExitStack() as stack:
        # Python lets only the main thread handle signals.
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda received, _: note(received)))
        yield


class StopRequested(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


class StopSignalCallback(BaseCallback):
    """Raises :class:`StopRequested` after the next env step or optimiser step, and so never in the middle of one."""

    def __init__(self) -> None:
        super().__init__()
        self._signal_number: int | None = None

    @contextmanager
    def listening(self, model: BaseAlgorithm) -> Iterator[None]:
        with noting_stop_signals(self._note), model.policy.optimizer.register_step_post_hook(lambda *_: self._check()):
            yield
        # One may have come during the last validation.
        self._check()

    def _note(self, signal_number: int) -> None:
        self._signal_number = signal_number

    def _check(self) -> None:
        if self._signal_number is not None:
            raise StopRequested(self._signal_number)

    def _on_step(self) -> bool:
        self._check()
        return True
