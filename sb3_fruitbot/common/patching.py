"""Changing one attribute of an object for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def replaced(owner: object, name: str, value: Any) -> Iterator[None]:
    """Set an attribute of ``owner`` itself, which may hide a method of its class, and undo that afterwards."""
    attributes = vars(owner)
    earlier = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(earlier)
