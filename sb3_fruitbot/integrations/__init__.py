"""Every patch of SB3, Gymnasium and rl_zoo3, and the CS182 study's commands."""

import functools
from collections.abc import Callable
from typing import Any


def patch(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    """
    Replace a method of a class, or a function of a module, for good.

    :param replacement: Is called with the original, and then with the original's arguments
    """
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, patched)
