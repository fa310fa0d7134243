"""Argument checks whose messages say what would have been valid."""

import difflib
import math
import reprlib
from collections.abc import Collection
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from pydantic import ValidationError

_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class UnknownKeyError(ValueError):
    pass


def check_choice(what: str, value: object, valid: Collection[str]) -> str:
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


def check_boolean(what: str, value: object, valid: str = "True or False") -> bool:
    """Return ``value`` as a bool, if it is one or spells one, as ``"false"`` does."""
    if isinstance(value, str) and value.lower() in _BOOLEAN_WORDS:
        return _BOOLEAN_WORDS[value.lower()]
    if value not in (True, False):
        raise ValueError(f"{what} must be {valid}, not {value!r}")
    return bool(value)


def check_switch(what: str, value: object) -> bool | Literal["auto"]:
    """Return ``value`` as a bool, or as ``"auto"``."""
    if value == "auto":
        return "auto"
    return check_boolean(what, value, "true, false or auto")


def describe_invalid(error: "ValidationError", *outer_keys: str) -> str:
    """One line for a pydantic ``ValidationError``. A value that may have several types gets the complaint of each."""
    problems = error.errors()
    first = problems[0]
    of_same_value = [problem for problem in problems if problem is first or problem["input"] == first["input"]]
    # A location also names each type that was tried. The keys that all problems share do not.
    where = [key for key in first["loc"] if all(key in problem["loc"] for problem in problems)]
    if len(of_same_value) < len(problems):
        where = [key for key in first["loc"] if key in where or key == first["loc"][0]]
    elif len(problems) > 1:
        where = [key for key in where if isinstance(key, str)]
    name = ".".join([*outer_keys, *map(str, where)])
    if not name:
        return str(first["msg"])
    if first["type"] == "missing":
        return f"{name} is missing"
    if first["type"] == "value_error":
        return f"{name}: {first['ctx']['error']}"
    wishes = [problem["msg"].removeprefix("Input ").partition(",")[0] for problem in of_same_value]
    wanted = " or ".join(dict.fromkeys(wishes)).replace(" or should be", " or")
    return f"{name} {wanted}, not {reprlib.repr(first['input'])}"


def _unknown(what: str, value: object, valid: Collection[str]) -> str:
    nearest = difflib.get_close_matches(str(value), valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {what} {value!r}.{hint} Valid: {', '.join(valid)}"


def _is_in_range(value: object, low: float, high: float) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    try:
        number = float(value)
    except OverflowError:
        return False
    return math.isfinite(number) and low <= number <= high


def _describe_range(low: float, high: float) -> str:
    if math.isfinite(high):
        return f" from {low} to {high}"
    return f" of at least {low}" if math.isfinite(low) else ""
