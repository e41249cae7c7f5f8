"""The border between expression results and plain data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stackgen import limits
from stackgen.errors import InputError


def too_big() -> InputError:
    return InputError("the expression's result is too big", hint="see the limits in the manual")


def to_data(value: Any) -> Any:
    """A result as fresh JSON-like data, with nothing lazy, undefined or executable left in it."""
    if type(value) in (int, bool) or (type(value) is str and len(value) <= limits.EXPRESSION_SIZE):
        return value
    room = limits.EXPRESSION_SIZE

    def convert(item: Any, depth: int) -> Any:
        nonlocal room
        room -= len(item) + 1 if isinstance(item, str) else 4
        if room < 0 or depth > limits.NESTING:
            raise too_big()
        if isinstance(item, str):
            return "".join(item) if type(item) is not str else item
        if item is None or isinstance(item, int | float):
            return item
        if isinstance(item, Mapping):
            return {_key(key): convert(entry, depth + 1) for key, entry in item.items()}
        if isinstance(item, Iterable) and not isinstance(item, bytes | set):
            return [convert(entry, depth + 1) for entry in item]
        raise InputError(
            "the expression's result is not data", hint="a method needs its (), and a filter a |"
        )

    return convert(value, 0)


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
