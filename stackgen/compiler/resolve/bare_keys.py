"""Keys with nothing under them, which are null, and so erase what a lower layer put there."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stackgen.base.errors import Mark, Problems
from stackgen.base.tree import Map, dig, dotted, locate
from stackgen.model.fleet import Layer

_Tree = tuple[str, Map]  # an addon's name and some of its values, or no name and vars


class BareKeys:
    """Warns of such keys, as are left when a map's last entry is commented out."""

    def __init__(self) -> None:
        self._shared: dict[Layer, bool] = {}  # whether each has any

    def check(self, layers: list[Layer], problems: Problems) -> None:
        """Checks a cluster's layers, lowest first."""
        if not any(map(self._has_any, layers)):
            return
        trees = [tree for layer in layers for tree in _trees(layer)]
        for index, (addon, tree) in enumerate(trees):
            for path, mark in _bare(tree):
                below = (dig(other, *path) for name, other in trees[:index] if name == addon)
                if any(value and isinstance(value, dict | list) for value in below):
                    message = (
                        f"{dotted(path)} has nothing under it, so it is null and erases what it inherits"
                    )
                    problems.warn(message, mark, "remove the key to inherit, or write null", addon)

    def _has_any(self, layer: Layer) -> bool:
        if (found := self._shared.get(layer)) is None:
            found = any(next(_bare(tree), None) for _, tree in _trees(layer))
            if layer.kind != "cluster":
                self._shared[layer] = found
        return found


def _trees(layer: Layer) -> Iterator[_Tree]:
    if isinstance(layer.vars, Map):
        yield "", layer.vars
    for name, addon in layer.addons.items():
        for address, part in {name: addon, **{f"{name}/{key}": x for key, x in addon.charts.items()}}.items():
            files = part.files if isinstance(part.files, list | tuple) else ()
            yield from ((address, tree) for tree in (*files, part.values) if isinstance(tree, Map))


def _bare(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Mark | None]]:
    for key in tree.bare_keys:
        yield (*path, key), locate(tree, key, key=True)
    for key, value in tree.items():
        if isinstance(value, Map):
            yield from _bare(value, (*path, key))
