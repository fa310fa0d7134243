"""Changing values deep inside a zoo entry."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sb3_fruitbot.common.checks import check_keys
from sb3_fruitbot.common.lookup import as_list, parse_parts
from sb3_fruitbot.settings.python_text import DICT_KEYS, read_as_data
from sb3_fruitbot.settings.yaml_files import Blank, without_blanks

_LISTS_OF_PARTS = ("env_wrapper", "vec_env_wrapper", "callback", "objectives", "player")
_LISTS = (*_LISTS_OF_PARTS, "augmentation")


def override(entry: dict[str, Any], path: str, value: object) -> bool:
    """
    Set the key that a dotted path names, or remove it if ``value`` is ``None``. Return false if there was none to remove.
    Wrappers, callbacks, objectives and players go by the last part of their names. A path that ends in ``+`` adds to a list.

    >>> entry = {"vec_env_wrapper": ["sb3_fruitbot.VecMirror", "sb3_fruitbot.VecCrashPenalty"]}
    >>> override(entry, "vec_env_wrapper.VecMirror", None), override(entry, "vec_env_wrapper.VecCrashPenalty.penalty", 4)
    (True, True)
    >>> override(entry, "vec_env_wrapper+", "myidea.Bonus")
    True
    >>> entry
    {'vec_env_wrapper': [{'sb3_fruitbot.VecCrashPenalty': {'penalty': 4}}, 'myidea.Bonus']}
    """
    return _override_key(entry, list(path.split(".")), value)


def apply_differences(entry: dict[str, Any], differences: Mapping[Any, Any], within: tuple[object, ...] = ()) -> None:
    """Apply the keys of an entry that extends ``entry``. Unlike an override, a dict changes only the keys that it has."""
    for key in entry.keys() & DICT_KEYS:
        entry[key] = read_as_data(entry[key])
    for key, value in differences.items():
        path = (*within, *key.split(".")) if isinstance(key, str) else (*within, key)
        if value is Blank:
            raise ValueError(f"{key} has no value. To remove it, write {key}: null")
        if key in DICT_KEYS:
            value = read_as_data(value)
        if isinstance(value, dict) and value and str(path[-1]).removesuffix("+") not in _LISTS_OF_PARTS:
            if not isinstance(_value_at(entry, path), dict) and not set(path) & set(_LISTS_OF_PARTS):
                _override_key(entry, list(path), {})
            apply_differences(entry, value, path)
        else:
            _override_key(entry, list(path), without_blanks(value))


def _value_at(value: object, path: tuple[object, ...]) -> object:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _override_key(mapping: dict[Any, Any], path: list[Any], value: object) -> bool:
    key, *rest = path
    if not rest:
        return _set_key(mapping, key, value)
    if key in _LISTS_OF_PARTS:
        return _override_part(mapping, key, rest, value)
    inner = mapping.get(key) or {}
    if not isinstance(inner, dict):
        raise ValueError(f"Cannot set {'.'.join(map(str, path))}: {key} is {inner!r}, not key: value pairs")
    # YAML's anchors make entries share their parts, so each level is copied.
    mapping[key] = dict(inner)
    return _override_key(mapping[key], rest, value)


def _set_key(mapping: dict[Any, Any], key: Any, value: object) -> bool:
    if isinstance(key, str) and key.endswith("+"):
        key = key.removesuffix("+")
        check_keys("list to add to", [key], _LISTS)
        mapping[key] = [*as_list(mapping.get(key)), *deepcopy(as_list(value))]
        return True
    if value is None:
        was_there = key in mapping
        mapping.pop(key, None)
        return was_there
    if key in _LISTS_OF_PARTS and value:
        _warn_of_dropped_parts(key, mapping.get(key), value)
    mapping[key] = deepcopy(value)
    return True


def _warn_of_dropped_parts(key: str, old: object, new: object) -> None:
    kept = [part.short_name for part in parse_parts(key, new)]
    if dropped := [part.short_name for part in parse_parts(key, old) if part.short_name not in kept]:
        warnings.warn(
            f"Setting {key} drops {' and '.join(dropped)}. To add to the list, write {key}+ instead. "
            f"To start a new list, first set {key} to null",
            stacklevel=2,
        )


def _override_part(mapping: dict[Any, Any], key: str, path: list[str], value: object) -> bool:
    items = as_list(mapping.get(key))
    parts = parse_parts(key, items)
    names = [part.short_name for part in parts]
    check_keys(f"class under {key}", path[:1], names)
    if names.count(path[0]) > 1:
        raise ValueError(f"{key} lists {path[0]} twice, so set the whole of {key}")
    index = names.index(path[0])
    item = {parts[index].name: parts[index].kwargs}
    changed = _override_key(item, [parts[index].name, *path[1:]], value)
    if item:
        items[index] = item
    else:
        del items[index]
    mapping[key] = items
    return changed
