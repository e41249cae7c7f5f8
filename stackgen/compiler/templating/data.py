"""The border between expression results and plain data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError
from stackgen.compiler.templating.budget import Budget, too_big, too_deep

ITEM_SIZE = 4
"""What an item of a list or map counts as, in characters, beside its text and its indentation."""
_ITEM_MEMORY = 20  # what keeping one costs on top


def to_data(value: Any, budget: Budget | None = None) -> Any:
    """Copies a result to JSON-like data, with nothing lazy, undefined or executable left in it."""
    if type(value) in (int, bool):
        return value
    if type(value) is str and len(value) <= limits.EXPRESSION_SIZE:
        if budget:
            budget.spend(len(value))
        return value
    return _copy(value, budget)


def _copy(value: Any, budget: Budget | None) -> Any:
    room, items = limits.EXPRESSION_SIZE, 0

    def convert(item: Any, depth: int) -> Any:
        nonlocal room, items
        items += 1
        room -= ITEM_SIZE + depth
        if isinstance(item, str):
            room -= len(item)
        elif isinstance(item, int):
            room -= item.bit_length() // 4
        if room < 0:
            raise too_big()
        if depth > limits.NESTING:
            raise too_deep()
        if isinstance(item, str):
            return str.__str__(item)
        if item is None or isinstance(item, int | float):
            return item
        if isinstance(item, Mapping):
            return {_key(convert(key, 0)): convert(entry, depth + 1) for key, entry in item.items()}
        if isinstance(item, Iterable) and not isinstance(item, bytes | set):
            return [convert(entry, depth + 1) for entry in item]
        raise InputError(
            "the expression's result is not data", hint="a method needs its (), and a filter a |"
        )

    data = convert(value, 0)
    if budget:
        budget.spend(limits.EXPRESSION_SIZE - room + _ITEM_MEMORY * items)
    return data


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
