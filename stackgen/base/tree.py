"""YAML data that knows where it was written.

Trees are never changed once built, so layers, aliases and clusters share them freely.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Final

from stackgen.base.errors import Mark

Step = str | int


class Dynamic:
    """A node that is not data yet: an expression, or an instruction to the merge."""

    __slots__ = ()


class Template(Dynamic):
    """Text that holds `${{ … }}`. Only these are evaluated, so a result never is."""

    __slots__ = ("block", "mark", "text")

    def __init__(self, text: str, mark: Mark, block: bool = False) -> None:
        self.block = block  # a `|` scalar, whose lines are the file's
        self.text = text
        self.mark = mark


class NumberKey(str):
    """A manifest's key that is a number without quotes."""


class TemplateKey(str):
    """A key that holds `${{ … }}`."""


class Append(Dynamic):
    """`!append`: extend the inherited list."""

    __slots__ = ("items", "mark")

    def __init__(self, items: Seq | Template, mark: Mark) -> None:
        self.items = items
        self.mark = mark


class _Unset(Dynamic):
    __slots__ = ()


UNSET: Final = _Unset()
"""`!unset`: drop the inherited key."""

ABSENT: Final = object()
"""No value at all, which is not the same as `null`."""


class SpeltInt(int):
    """An integer that was not written as Python prints it, such as `0755`."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class SpeltFloat(float):
    """A float with its spelling, such as `1.10`."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


class Map(dict[str, Any]):
    """A mapping. One made by merging or evaluating finds its positions in its `parents`."""

    dynamic = False
    mark: Mark | None = None
    places: Mapping[str, tuple[Mark, Mark]] = {}  # key and value
    parents: tuple[Any, ...] = ()  # the winner first
    spellings: Mapping[str, str] = {}  # of booleans that are not `true` or `false`
    bare_keys: tuple[str, ...] = ()  # those that are null because nothing was written after them
    emitted: dict[str, str] | None = None  # the emitter's cache: text by indent
    json_size = 0  # likewise, once it has been measured
    form: Map | None = None  # that it was evaluated from, if only the values of its `open_keys` differ
    frames: dict[str, list[str]] | None = None  # the emitter's cache: by indent, the text around those

    @cached_property
    def open_keys(self) -> list[str]:
        """These are the keys that are, or whose values hold, an expression or an instruction."""
        return [key for key, value in self.items() if is_dynamic(value) or type(key) is TemplateKey]

    def place(self, key: str) -> tuple[Mark, Mark] | None:
        """Returns where a key and its value were written, or None if that is not known."""
        found = self.places.get(key)
        if found:
            return found
        for parent in self.parents:
            if key in parent:
                return parent.place(key) if isinstance(parent, Map) else None
        return None


class Seq(list[Any]):
    """A list, with the position of each item where that is known."""

    dynamic = False
    mark: Mark | None = None
    places: list[Mark | None]
    emitted: dict[str, str] | None = None


def is_dynamic(node: Any) -> bool:
    """Tells whether the node is or holds an expression or an instruction to the merge."""
    return isinstance(node, Dynamic) or (isinstance(node, Map | Seq) and node.dynamic)


def derive(items: Mapping[str, Any] | Iterable[tuple[str, Any]], *parents: Any) -> Map:
    """Returns a new Map that looks up the positions of its keys in `parents`."""
    result = Map(items)
    result.parents = parents
    result.mark = getattr(parents[0], "mark", None) if parents else None
    result.dynamic = any(map(is_dynamic, result.values())) or TemplateKey in map(type, result)
    return result


def sequence(items: Iterable[Any], places: list[Mark | None], mark: Mark | None = None) -> Seq:
    """Returns a Seq whose items were written at `places`."""
    result = Seq(items)
    result.places = places
    result.mark = mark
    result.dynamic = any(map(is_dynamic, result))
    return result


def frozen(data: Any) -> Any:
    """Copies plain data into Maps and Seqs, on which the emitter may cache their text."""
    if isinstance(data, dict):
        return derive({key: frozen(value) for key, value in data.items()}, data)
    return sequence(map(frozen, data), [None] * len(data)) if isinstance(data, list) else data


def locate(tree: Any, *path: Step, key: bool = False) -> Mark | None:
    """Returns where the value (or key) at `path` was written, or else its nearest ancestor."""
    mark: Mark | None = getattr(tree, "mark", None)
    for step in path:
        if isinstance(tree, Append):
            tree = tree.items
        if isinstance(tree, dict) and step in tree:
            place = tree.place(str(step)) if isinstance(tree, Map) else None
            if place:
                nested = isinstance(tree[step], Map | Seq)
                mark = place[0] if key or nested else place[1]
        elif isinstance(tree, Seq) and isinstance(step, int) and step < len(tree):
            mark = tree.places[step] or mark
        else:
            break
        tree = tree[step]
    return mark


def dig(data: Any, *path: str) -> Any:
    """Returns the value at `path`, or None if it is missing or the data has another shape."""
    for key in path:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def walk(tree: Any, path: tuple[Step, ...] = ()) -> Iterator[tuple[tuple[Step, ...], Any]]:
    """Yields `tree` and every node below it, each with its path."""
    if isinstance(tree, Append):
        tree = tree.items
    yield path, tree
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from walk(value, (*path, key))
    elif isinstance(tree, list):
        for index, value in enumerate(tree):
            yield from walk(value, (*path, index))


def dotted(path: Iterable[Step]) -> str:
    """Writes a path as users do: `a.b[0]["c.d"]`."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif step and step[0] != "'" and not any(char in step for char in '.[]" \n\\'):
            text += f".{step}" if text else step
        else:
            text += f"[{json.dumps(step, ensure_ascii=False)}]"
    return text


def as_text(value: Any) -> str:
    """Converts a value for use inside a string: text as it is, numbers as spelt, and the rest as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def same(a: Any, b: Any) -> bool:
    """Compares two values like `==`, but tells `true` from `1`, and `1.10` from `1.1`."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and str(a) == str(b)


def kind_of(value: Any) -> str:
    """Names the type of a value for a message, as in `a list`."""
    if value is None:
        return "null"
    kinds = ((bool, "a boolean"), (int | float, "a number"), (dict, "a map"), (list, "a list"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "text")
