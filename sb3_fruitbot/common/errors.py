"""How the commands report what went wrong."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sb3_fruitbot.common.user_modules import user_modules


@contextmanager
def one_line_errors(command: str) -> Iterator[None]:
    """A refusal becomes one line and an exit status. An error that passed through the user's own code keeps its traceback."""
    format_warning = warnings.formatwarning
    warnings.formatwarning = lambda message, *_, **__: f"{command}: warning: {message}\n"
    try:
        yield
    except KeyboardInterrupt as stop:
        raise SystemExit(getattr(stop, "exit_status", 130)) from None
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        files = {Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)[2:]}
        if files & set(user_modules().values()):
            raise
        raise SystemExit(f"{command}: error: {' '.join(str(error).split())}") from error
    finally:
        warnings.formatwarning = format_warning
