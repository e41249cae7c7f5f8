"""What an operation would cost, told before it runs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from stackgen.base import limits
from stackgen.compiler.templating.budget import too_big
from stackgen.compiler.templating.data import ITEM_SIZE

LONGEST_NUMBER = 4096  # bits
_TAKE_A_SIZE = ("batch", "slice", "center", "indent", "round", "zfill")
_SEARCH_SLOWLY = ("trim", "strip", "lstrip", "rstrip", "rfind", "rpartition", "rsplit")
_WORD_BY_WORD = ("title", "urlencode", "wordcount")
_ITEM_BY_ITEM = ("batch", "dictsort", "groupby", "join", "max", "min", "slice", "sort", "sum", "unique")
_PARAMETERS = {
    "replace": ("s", "old", "new"),
    "join": ("value", "d"),
    "sum": ("iterable", "attribute", "start"),
}
_CONVERSION = re.compile(r"%(?:%|(\([^()%]*\))?([-+ #0-9.*]*)(\(?))")
_WIDE = re.compile(r"[0-9]{4}|\*")


def size_of(value: Any) -> int:
    """Counts a value's characters and items, and what is shared as often as it appears.

    It stops counting once it is past the limit.
    """
    total, pending = 0, [value]
    while pending and total <= limits.EXPRESSION_SIZE:
        item = pending.pop()
        if isinstance(item, str):
            total += len(item)
        elif isinstance(item, int):
            total += item.bit_length() // 4
        elif isinstance(item, list | tuple):
            total += ITEM_SIZE * len(item)
            pending += item
        elif isinstance(item, dict):
            total += ITEM_SIZE * len(item)
            pending += (*item, *item.values())
        elif isinstance(item, range | Mapping):
            total += len(item)
        elif isinstance(item, type({}.items()) | type({}.values()) | type({}.keys())):
            pending.append([*item])
    return total


def check_size(size: int) -> None:
    if size > limits.EXPRESSION_SIZE:
        raise too_big()


def check_operator(operator: str, left: Any, right: Any) -> None:
    """Raises if `%`, `**` or `*` would give too big a result."""
    if operator == "%" and isinstance(left, str):
        _check_format(left, right)
    elif operator == "**" and isinstance(left, int) and isinstance(right, int):
        if left.bit_length() * right > LONGEST_NUMBER:
            raise too_big()
    elif operator == "*":
        for items, times in ((left, right), (right, left)):
            if isinstance(items, Sized) and isinstance(times, int):
                check_size(size_of(items) * times)


def steps_of_call(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
    """Returns the steps that a filter, or a method of the first argument, will take.

    It raises for one whose result would dwarf its arguments.
    """
    given = {**dict(zip(_PARAMETERS.get(name, ()), args, strict=False)), **kwargs}
    subject, *rest = (*args, *kwargs.values())
    length = len(subject) if isinstance(subject, str | list | tuple | dict | range) else 0
    if name in _TAKE_A_SIZE:
        width = max((abs(a) if isinstance(a, int) else size_of(a) for a in rest), default=0)
        check_size(width * max(len(str(subject).splitlines()) if name == "indent" else 1, 1000))
    elif name == "replace":
        check_size(str(subject).count(str(given.get("old"))) * len(str(given.get("new"))))
    elif name == "join":
        check_size(length * len(str(given.get("d", ""))))
    elif name == "format":
        _check_format(str(subject), kwargs)
    elif name == "sum" and isinstance(given.get("start"), list):  # each turn copies all that came before
        return length + length * (size_of(subject) + size_of(given["start"])) // 4096
    elif name in _SEARCH_SLOWLY:
        return length * size_of(rest) // 4096
    return length // 4 if name in _WORD_BY_WORD else length if name in _ITEM_BY_ITEM else 0


def _check_format(text: str, values: Any) -> None:
    size = 0
    for conversion in _CONVERSION.finditer(text):
        key, width, odd_key = conversion.groups()
        if odd_key or _WIDE.search(width or ""):  # a key that holds brackets could hide a width
            raise too_big()
        size += 1000 if width else ITEM_SIZE * 4
        if key and isinstance(values, Mapping):
            size += size_of(values.get(key[1:-1]))
        check_size(size)
