"""What clusters share, and what only some of them have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stackgen.features.importers.flux.notes import key_in, markers, note_of
from stackgen.model.plan import Object

Clusters = tuple[str, ...]
"""Sorted cluster names. An addon's stack holds what is said of all the clusters that have it."""


def spread(trees: Mapping[str, Object], *, is_lowest: bool = True) -> dict[Clusters, Object]:
    """Splits the clusters' trees into layers that add up to each, with the one for all clusters lowest.

    A value that differs is in that layer only if it was the old base's, which the others patched.
    """
    everyone = tuple(sorted(trees))
    layers: dict[Clusters, Object] = {everyone: {}}
    for name in dict.fromkeys(key for tree in trees.values() for key in tree):
        keys = {cluster: key_in(trees[cluster], name) for cluster in everyone if name in trees[cluster]}
        values = {cluster: trees[cluster][name] for cluster in keys}
        groups = alike(
            {cluster: (markers({key: values[cluster]}), values[cluster]) for cluster, key in keys.items()}
        )
        in_all = is_lowest and tuple(keys) == everyone
        if len(groups) > 1 and all(isinstance(each, dict) and each for each in values.values()):
            shape = type(values[groups[0][0]])
            parts = {x: shape(part) for x, part in spread(values, is_lowest=in_all).items() if part}
        else:
            parts = {clusters: values[clusters[0]] for clusters in groups}
            bases = [x for x in groups if getattr(note_of(keys[x[0]]), "original", False)]
            if in_all and len(bases) == 1 and not any(isinstance(x, dict) for x in values.values()):
                layers[everyone][keys[bases[0][0]]] = parts.pop(bases[0])
        for clusters, part in parts.items():
            is_repeated = clusters != everyone and isinstance(part, dict) and name in layers[everyone]
            layers.setdefault(clusters, {})[str(name) if is_repeated else keys[clusters[0]]] = part
    return layers


def alike(values: Mapping[str, Any]) -> list[Clusters]:
    """Groups the clusters that have equal values, the largest group first."""
    groups: dict[str, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(canonical(value), []).append(name)
    return sorted(map(tuple, groups.values()), key=lambda clusters: -len(clusters))


def canonical(value: Any) -> str:
    """Returns text that is equal for equal values, whatever the order of their keys."""
    if isinstance(value, dict):
        return repr(sorted((key, canonical(item)) for key, item in value.items()))
    return f"list {[canonical(item) for item in value]}" if isinstance(value, list | tuple) else repr(value)
