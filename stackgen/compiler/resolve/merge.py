"""The layer rules.

Layers are merged before expressions are evaluated, so an overridden expression never runs and
clusters can share the result. Where the outcome depends on an expression, the merge is Deferred.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark
from stackgen.base.tree import (
    ABSENT,
    UNSET,
    Append,
    Dynamic,
    Map,
    Seq,
    Template,
    derive,
    is_dynamic,
    kind_of,
    locate,
    same,
    sequence,
)
from stackgen.model.fleet import ValuesFile


class Deferred(Dynamic):
    """A merge of `over` on top of `base` that must wait until expressions are known."""

    __slots__ = ("base", "over")

    def __init__(self, base: Any, over: Any) -> None:
        self.base = base
        self.over = over


class Steps(Dynamic):
    """Two changes made by one layer, in order."""

    __slots__ = ("first", "second")

    def __init__(self, first: Any, second: Any) -> None:
        self.first = first
        self.second = second


class Claim(NamedTuple):
    """What one group sets at some path, and where."""

    group: str
    node: Any
    mark: Mark | None


class Tie(Dynamic):
    """Groups of one priority that may disagree. It is an error only if it survives to the output."""

    __slots__ = ("claims", "path")

    def __init__(self, claims: list[Claim], path: tuple[str, ...]) -> None:
        self.claims = claims
        self.path = path


def merge(base: Any, over: Any) -> Any:
    """Merges `over` on top of `base`. Either may be ABSENT, and so may the result."""
    if isinstance(over, dict):
        if isinstance(base, Dynamic):
            return Deferred(base, over)
        if isinstance(base, dict):
            return _merge_maps(base, over) if over else base
        return _merge_maps(None, over) if is_dynamic(over) else over
    if not isinstance(over, Dynamic):
        return base if over is ABSENT else over
    if over is UNSET:
        return ABSENT
    if isinstance(over, Steps):
        return merge(merge(base, over.first), over.second)
    if isinstance(over, Append) and isinstance(over.items, list) and _extensible(base):
        return extend(base, over.items, over.mark)
    if isinstance(over, Template) and not isinstance(base, dict | Dynamic):
        return over
    return Deferred(base, over)


def _merge_maps(base: dict[str, Any] | None, over: dict[str, Any]) -> Any:
    items = dict(base or ())
    for key, value in over.items():
        merged = merge(items.get(key, ABSENT), value)
        if merged is ABSENT:
            items.pop(key, None)
        else:
            items[key] = merged
    if not items and base != {}:
        return ABSENT  # `!unset` left it empty
    return derive(items, over) if base is None else derive(items, over, base)


def _extensible(base: Any) -> bool:
    return base is ABSENT or base is None or isinstance(base, list)


def extend(base: Any, items: Any, mark: Mark | None) -> Seq:
    """Returns the inherited list with the items of an `!append` after it."""
    if not _extensible(base) or not isinstance(items, list):
        wrong = (
            f"the inherited value is {kind_of(base)}"
            if not _extensible(base)
            else f"this is {kind_of(items)}"
        )
        raise InputError(
            f"!append extends a list with a list, but {wrong}", mark, "remove !append to replace it"
        )
    lists = [base, items] if isinstance(base, list) else [items]
    if sum(map(len, lists)) > limits.LIST_ITEMS:
        raise LimitError(
            f"!append makes a list of more than {limits.LIST_ITEMS:,} items", mark, "append less"
        )
    places = [place for part in lists for place in getattr(part, "places", None) or [None] * len(part)]
    return sequence((item for part in lists for item in part), places, mark)


def compose(first: Any, second: Any) -> Any:
    """Combines two changes into one that has the effect of both, and can still be compared key by key."""
    if first is ABSENT or second is ABSENT:
        return second if first is ABSENT else first
    if isinstance(first, dict) and isinstance(second, dict):
        items = {key: compose(first.get(key, ABSENT), second.get(key, ABSENT)) for key in first | second}
        return derive(items, second, first)
    builds_on_first = isinstance(second, dict | Template | Append | ValuesFile | Steps)
    return Steps(first, second) if builds_on_first else second


def tie(claims: list[Claim], path: tuple[str, ...]) -> Any:
    """Combines what groups of equal priority set into one change, with a Tie where they may disagree.

    Their appends go in name order.
    """
    claims = [claim for claim in claims if claim.node is not ABSENT]
    nodes = [claim.node for claim in claims]
    if len(nodes) < 2:
        return nodes[0] if nodes else ABSENT
    if all(isinstance(node, dict) for node in nodes):
        keys = dict.fromkeys(key for node in nodes for key in node)
        return derive({key: tie(_below(claims, key), (*path, key)) for key in keys}, *nodes)
    if all(isinstance(node, Append) for node in nodes):
        return reduce(Steps, nodes)
    if all(node is nodes[0] or (not is_dynamic(node) and same(node, nodes[0])) for node in nodes):
        return nodes[0]
    return Tie(claims, path)


def _below(claims: list[Claim], key: str) -> list[Claim]:
    return [
        Claim(group, node[key], (locate(node, key) if isinstance(node, Map) else None) or mark)
        for group, node, mark in claims
        if key in node
    ]
