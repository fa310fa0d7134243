"""Argument checks whose messages say what would have been valid."""

import difflib
import importlib
import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, TypeVar

T = TypeVar("T")


def check_choice(what: str, value: Any, valid: Collection[str]) -> str:
    """Return the entry of ``valid`` that equals ``value``, ignoring case."""
    by_lowercase = {name.lower(): name for name in valid}
    if isinstance(value, str) and value.lower() in by_lowercase:
        return by_lowercase[value.lower()]
    raise ValueError(_unknown(what, value, valid))


def check_keys(what: str, keys: Collection[str], valid: Collection[str]) -> None:
    """Refuse any of ``keys`` that is not in ``valid``."""
    for key in keys:
        if key not in valid:
            raise ValueError(_unknown(what, key, valid))


def check_number(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return ``value`` as a float, if it is a finite number from ``low`` to ``high``."""
    if not _is_in_range(value, low, high):
        raise ValueError(f"{what} must be a number{_describe_range(low, high)}, not {value!r}")
    return float(value)


def check_integer(what: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return ``value`` as an int, if it is a whole number (``5e6`` is one) from ``low`` to ``high``."""
    if not _is_in_range(value, low, high) or value != int(value):
        raise ValueError(f"{what} must be a whole number{_describe_range(low, high)}, not {value!r}")
    return int(value)


def resolve_class(what: str, value: str | type[T], by_name: Mapping[str, type[T]]) -> type[T]:
    """Accept a class, its dotted path, or its key or class name in ``by_name``."""
    if isinstance(value, type):
        return value
    if isinstance(value, str) and "." in value:
        module_name, _, name = value.rpartition(".")
        try:
            module = importlib.import_module(module_name)
        except ImportError as error:
            raise ValueError(f"Cannot import the {what} {value!r}: {error}") from error
        if not hasattr(module, name):
            raise ValueError(_unknown(f"name in {module_name}", name, getattr(module, "__all__", dir(module))))
        imported: type[T] = getattr(module, name)
        return imported
    by_class_name = {cls.__name__: cls for cls in by_name.values()}
    return by_class_name.get(value) or by_name[check_choice(what, value, by_name)]


def _unknown(what: str, value: Any, valid: Collection[str]) -> str:
    nearest = difflib.get_close_matches(str(value), valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {what} {value!r}.{hint} Valid: {', '.join(valid)}"


def _is_in_range(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value) and low <= float(value) <= high


def _describe_range(low: float, high: float) -> str:
    if math.isfinite(high):
        return f" from {low} to {high}"
    return f" of at least {low}" if math.isfinite(low) else ""
