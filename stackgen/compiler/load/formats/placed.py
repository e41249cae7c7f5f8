"""Build documents whose values keep the place that they have in another format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from stackgen.base.errors import Mark
from stackgen.base.tree import UNSET, Append, Map, Seq, Template, as_text, derive, dig, locate, sequence

_LAYERED = ("vars", "stacks", "addons", "flux", "floating", "mirrors", "workloads")


class Placed(NamedTuple):
    """A value and where it was written."""

    value: Any
    mark: Mark | None


def at(tree: Any, *path: str) -> Placed:
    """Returns the value at `path` with its position."""
    return Placed(dig(tree, *path), locate(tree, *path))


def text_at(tree: Any, *path: str) -> Placed:
    """Returns the scalar at `path` as it was spelt, with its position. Anything else gives None."""
    value, mark = at(tree, *path)
    if not isinstance(value, str | int | float):
        return Placed(None, mark)
    spelling = getattr(dig(tree, *path[:-1]), "spellings", {}).get(path[-1])
    return Placed(spelling or as_text(value), mark)


def items_at(tree: Any, *path: str) -> list[Any]:
    """Returns the list at `path`, or an empty one if something else is there."""
    items = dig(tree, *path)
    return items if isinstance(items, list) else []


def first_known(*choices: Placed) -> Placed:
    """Returns the first choice that is neither null nor empty."""
    return next((choice for choice in choices if _is_known(choice.value)), Placed(None, None))


def placed_map(items: Mapping[str, Placed], mark: Mark) -> Map:
    result = Map({key: item.value for key, item in items.items()})
    result.mark = mark
    result.places = {key: (item.mark or mark, item.mark or mark) for key, item in items.items()}
    return result


def known(items: Mapping[str, Placed], mark: Mark) -> Placed:
    """Returns a map of the items that are neither null nor empty, placed at the first of them."""
    kept = {key: item for key, item in items.items() if _is_known(item.value)}
    mark = next((item.mark for item in kept.values() if item.mark), mark)
    return Placed(placed_map(kept, mark), mark)


def _is_known(value: Any) -> bool:
    return value not in (None, "", [], {})


def as_data(node: Any) -> Any:
    """Turns expressions and tags back into plain data, for text that was not written for stackgen."""
    if isinstance(node, Template):
        return node.text
    if isinstance(node, Append):
        return as_data(node.items)
    if isinstance(node, Map) and node.dynamic:
        data = derive({str(key): as_data(value) for key, value in node.items() if value is not UNSET}, node)
        data.spellings = node.spellings
        return data
    if isinstance(node, Seq) and node.dynamic:
        return sequence(map(as_data, node), node.places, node.mark)
    return node


def overlaid(base: Map, over: Map, path: tuple[str, ...] = ()) -> Map:
    """Merges two documents of one cluster, with `over` winning.

    Where a key inherits from lower layers, `!unset` is kept, since it still has those to reach.
    """
    items = dict(base)
    for key, value in over.items():
        below, here = items.get(key), (*path, key)
        if isinstance(value, Map) and isinstance(below, Map) and here != ("stacks",):
            items[key] = overlaid(below, value, here)
        elif isinstance(value, Append) and isinstance(value.items, Seq) and isinstance(below, Seq):
            items[key] = sequence([*below, *value.items], [*below.places, *value.items.places], value.mark)
        elif value is UNSET and key in base and here[0] not in _LAYERED:
            del items[key]
        else:
            items[key] = value
    result = derive(items, over, base)
    result.spellings = {**{k: v for k, v in base.spellings.items() if k not in over}, **over.spellings}
    return result
