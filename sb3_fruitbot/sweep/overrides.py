"""Changing one value deep inside a zoo entry."""

from copy import deepcopy
from typing import Any

from sb3_fruitbot.validation import check_keys

_LISTS_OF_CLASSES = ("env_wrapper", "vec_env_wrapper", "callback")


def override(entry: dict[str, Any], path: str, value: Any) -> None:
    """
    Set the key that a dotted path names, or remove it if ``value`` is ``None``. Wrappers and callbacks go by class name.

    >>> entry = {"vec_env_wrapper": ["sb3_fruitbot.VecMirror", "sb3_fruitbot.VecCrashPenalty"]}
    >>> override(entry, "vec_env_wrapper.VecMirror", None)
    >>> override(entry, "vec_env_wrapper.VecCrashPenalty.penalty", 4)
    >>> entry
    {'vec_env_wrapper': [{'sb3_fruitbot.VecCrashPenalty': {'penalty': 4}}]}
    """
    key, *rest = path.split(".")
    if key in _LISTS_OF_CLASSES and rest:
        items = entry.get(key) or []
        entry[key] = _override_class(key, items if isinstance(items, list) else [items], rest, value)
    else:
        _override_key(entry, [key, *rest], value)


def _override_key(mapping: dict[str, Any], path: list[str], value: Any) -> None:
    key, *rest = path
    if rest:
        # YAML's anchors make entries share their parts, so each level is copied.
        inner = mapping.get(key) or {}
        if not isinstance(inner, dict):
            raise ValueError(f"Cannot set {'.'.join(path)}: {key} is {inner!r}, not key: value pairs")
        mapping[key] = dict(inner)
        _override_key(mapping[key], rest, value)
    elif value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = deepcopy(value)


def _override_class(key: str, items: list[Any], path: list[str], value: Any) -> list[Any]:
    parts = [dict(item) if isinstance(item, dict) else {item: {}} for item in items]
    names = [next(iter(part)).rpartition(".")[2] for part in parts]
    check_keys(f"class under {key}", path[:1], names)
    index = names.index(path[0])
    _override_key(parts[index], [next(iter(parts[index])), *path[1:]], value)
    return [*items[:index], *filter(None, [parts[index]]), *items[index + 1 :]]
