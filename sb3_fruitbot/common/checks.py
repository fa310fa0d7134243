"""Argument checks whose messages say what would have been valid."""

import difflib
import math
import reprlib
from collections.abc import Collection
from numbers import Real
from typing import Any

_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class UnknownKeyError(ValueError):
    pass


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
            raise UnknownKeyError(_unknown(what, key, valid))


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


def check_boolean(what: str, value: Any, valid: str = "True or False") -> bool:
    """Return ``value`` as a bool, if it is one or spells one, as ``"false"`` does."""
    if isinstance(value, str) and value.lower() in _BOOLEAN_WORDS:
        return _BOOLEAN_WORDS[value.lower()]
    if value not in (True, False):
        raise ValueError(f"{what} must be {valid}, not {value!r}")
    return bool(value)


def check_switch(what: str, value: Any) -> Any:
    if value == "auto":
        return value
    return check_boolean(what, value, "true, false or auto")


def describe_invalid(error: Any, *outer_keys: str) -> str:
    """One line for a pydantic ``ValidationError``. A value that may have several types gets the complaint of each."""
    first, *_ = problems = error.errors()
    where = [str(key) for key in first["loc"] if all(key in problem["loc"] for problem in problems) or key in first["loc"][:1]]
    if len(problems) > 1 and all(problem["input"] == first["input"] for problem in problems):
        where = [key for key in where if all(key in problem["loc"] for problem in problems)]
    name = ".".join([*outer_keys, *where])
    if not name:
        return str(first["msg"])
    if first["type"] == "missing":
        return f"{name} is missing"
    if first["type"] == "value_error":
        return f"{name}: {first['ctx']['error']}"
    wishes = (
        problem["msg"].removeprefix("Input ").partition(",")[0] for problem in problems if problem["input"] == first["input"]
    )
    return f"{name} {' or '.join(dict.fromkeys(wishes)).replace(' or should be', ' or')}, not {reprlib.repr(first['input'])}"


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
