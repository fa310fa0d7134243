"""Changing one value deep inside a zoo entry."""

from copy import deepcopy
from typing import Any

from sb3_fruitbot.lookup import dotted_path, parse_parts
from sb3_fruitbot.validation import check_keys

_LISTS_OF_PARTS = ("env_wrapper", "vec_env_wrapper", "callback", "objectives")


def override(entry: dict[str, Any], path: str, value: Any) -> bool:
    """
    Set the key that a dotted path names, or remove it if ``value`` is ``None``. Return false if there was none to remove.
    Wrappers, callbacks and objectives go by the last part of their names.

    >>> entry = {"vec_env_wrapper": ["sb3_fruitbot.VecMirror", "sb3_fruitbot.VecCrashPenalty"]}
    >>> override(entry, "vec_env_wrapper.VecMirror", None), override(entry, "vec_env_wrapper.VecCrashPenalty.penalty", 4)
    (True, True)
    >>> entry
    {'vec_env_wrapper': [{'sb3_fruitbot.VecCrashPenalty': {'penalty': 4}}]}
    """
    return _override_key(entry, list(path.split(".")), value)


def _override_key(mapping: dict[Any, Any], path: list[Any], value: Any) -> bool:
    key, *rest = path
    if not rest:
        was_there = key in mapping
        if value is None:
            mapping.pop(key, None)
        else:
            mapping[key] = deepcopy(value)
        return was_there or value is not None
    if key in _LISTS_OF_PARTS:
        return _override_part(mapping, key, rest, value)
    inner = mapping.get(key) or {}
    if not isinstance(inner, dict):
        raise ValueError(f"Cannot set {'.'.join(map(str, path))}: {key} is {inner!r}, not key: value pairs")
    # YAML's anchors make entries share their parts, so each level is copied.
    mapping[key] = dict(inner)
    return _override_key(mapping[key], rest, value)


def _override_part(mapping: dict[Any, Any], key: str, path: list[str], value: Any) -> bool:
    given = mapping.get(key) or []
    items, parts = given if isinstance(given, list) else [given], parse_parts(key, given)
    names = [dotted_path(part.name).rpartition(".")[2] for part in parts]
    check_keys(f"class under {key}", path[:1], names)
    if names.count(path[0]) > 1:
        raise ValueError(f"{key} lists {path[0]} twice, so set the whole of {key}")
    index = names.index(path[0])
    item = {parts[index].name: parts[index].kwargs}
    changed = _override_key(item, [parts[index].name, *path[1:]], value)
    mapping[key] = [*items[:index], *filter(None, [item]), *items[index + 1 :]]
    return changed
