"""Overrides that keep a change in a release from having any effect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from stackgen.base.errors import Mark
from stackgen.base.tree import ABSENT, UNSET, Append, Map, dotted, locate
from stackgen.features.review.explain.origins import written
from stackgen.model.fleet import AddonLayer, Layer

_Leaves = dict[tuple[str, ...], tuple[Any, Mark | None]]


def masked_changes(
    old: Layer, new: Layer, layers: Iterable[Layer]
) -> Iterator[tuple[Layer, Mark | None, str]]:
    """Yields each override's layer and place, and the path that it masks."""
    before, after = _leaves(old), _leaves(new)
    changed = [
        p
        for p in sorted(before.keys() | after.keys())
        if p not in before or p not in after or written(before[p][0]) != written(after[p][0])
    ]
    for layer in layers:
        for path, (node, mark) in _leaves(layer).items():
            if not isinstance(node, Append) and any(other[: len(path)] == path for other in changed):
                yield layer, mark, dotted(path)


def _leaves(layer: Layer) -> _Leaves:
    found: _Leaves = {}

    def add(path: tuple[str, ...], node: Any, mark: Mark | None) -> None:
        if isinstance(node, Map):
            for key, value in node.items():
                if value is not UNSET or node.place(key):
                    add((*path, key), value, locate(node, key))
        elif node is not ABSENT:
            found[path] = node, mark

    add(("vars",), layer.vars, layer.mark)
    for name, addon in layer.addons.items():
        for key, node in _parts(addon):
            add(("addons", name, *key), node, addon.mark)
    return found


def _parts(addon: AddonLayer) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield (), addon.settings
    yield from (
        (("values",), tree) for tree in (() if addon.files is UNSET else addon.files) if isinstance(tree, Map)
    )
    yield ("values",), addon.values
    yield ("flux",), addon.flux
    for name, chart in addon.charts.items():
        yield from ((("charts", name, *key), node) for key, node in _parts(chart))
