"""What clusters share, and what only some of them have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stackgen.base.tree import ABSENT
from stackgen.features.importers.flux.pieces import Piece
from stackgen.features.importers.flux.text import Appended
from stackgen.model.plan import Object, identify

Clusters = tuple[str, ...]
"""Sorted cluster names. An addon's stack holds what is said of all the clusters that have it."""

_MOST_STEPS = 10  # beyond this, a file of its own reads better than a patch


def spread(trees: Mapping[str, Object]) -> dict[Clusters, Object]:
    """Splits the clusters' trees into layers that add up to each, with the one for all clusters lowest."""
    everyone = tuple(sorted(trees))
    layers: dict[Clusters, Object] = {everyone: {}}
    for key in dict.fromkeys(key for tree in trees.values() for key in tree):
        values = {name: trees[name][key] for name in everyone if key in trees[name]}
        for clusters, value in _shares(values, everyone):
            layers.setdefault(clusters, {})[key] = value
    return layers


def _shares(values: dict[str, Any], everyone: Clusters) -> Iterator[tuple[Clusters, Any]]:
    groups = _alike(values)
    all_have_it = tuple(values) == everyone
    if all_have_it and len(groups) > 1 and all(isinstance(each, dict) and each for each in values.values()):
        shape = type(values[everyone[0]])
        yield from ((clusters, shape(part)) for clusters, part in spread(values).items() if part)
        return
    replaceable = all_have_it and not any(isinstance(value, dict | Appended) for value in values.values())
    for clusters in groups:
        is_usual = replaceable and len(clusters) > len(everyone) / 2
        yield everyone if is_usual else clusters, values[clusters[0]]


def _alike(values: Mapping[str, Any]) -> list[Clusters]:
    """Groups the clusters that have equal values, the largest group first."""
    groups: dict[str, list[str]] = {}
    for name, value in values.items():
        groups.setdefault(_canonical(value), []).append(name)
    return sorted(map(tuple, groups.values()), key=lambda clusters: -len(clusters))


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        return repr(sorted((key, _canonical(item)) for key, item in value.items()))
    return f"list {[_canonical(item) for item in value]}" if isinstance(value, list) else repr(value)


def spread_pieces(
    pieces: Mapping[str, list[Piece]],
) -> tuple[dict[Clusters, list[Piece]], dict[Clusters, list[Object]]]:
    """Returns the files of each layer, and the patches by which some clusters differ from a common file."""
    everyone = tuple(sorted(pieces))
    placed: dict[Clusters, list[Piece]] = {}
    patches: dict[Clusters, list[Object]] = {}
    for name in dict.fromkeys(piece.name for each in pieces.values() for piece in each):
        found = {cluster: piece for cluster in everyone for piece in pieces[cluster] if piece.name == name}
        groups = _alike({cluster: piece.files for cluster, piece in found.items()})
        base = found[groups[0][0]]
        changes = {clusters: _patches(base, found[clusters[0]]) for clusters in groups[1:]}
        if tuple(found) == everyone and None not in changes.values():
            placed.setdefault(everyone, []).append(base)
            for clusters, entries in changes.items():
                patches.setdefault(clusters, []).extend(entries or ())
        else:
            for clusters in groups:
                placed.setdefault(clusters, []).append(found[clusters[0]])
    return placed, {clusters: entries for clusters, entries in patches.items() if entries}


def _patches(base: Piece, piece: Piece) -> list[Object] | None:
    if not base.objects or list(map(identify, base.objects)) != list(map(identify, piece.objects)):
        return None
    entries = []
    for old, new in zip(base.objects, piece.objects, strict=True):
        steps = list(_steps(old, new, ""))
        if len(steps) > _MOST_STEPS or (steps and old["kind"] == "Secret"):
            return None
        names = {key: value for key, value in identify(old)._asdict().items() if value and key != "group"}
        target = {key: re.sub(r"[${}()*+?\[\]|^\\]", r"\\\g<0>", text) for key, text in names.items()}
        entries += [{"target": target, "patch": steps}] if steps else []
    return entries


def _steps(old: Any, new: Any, pointer: str) -> Iterator[Object]:
    """Yields the steps of a JSON patch from `old` to `new`.

    Unlike a strategic merge, that means the same for every kind.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
            yield from _steps(old.get(key, ABSENT), new.get(key, ABSENT), inner)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _steps(before, after, f"{pointer}/{index}")
    elif new is ABSENT:
        yield {"op": "remove", "path": pointer}
    elif repr(old) != repr(new):
        yield {"op": "add" if old is ABSENT else "replace", "path": pointer, "value": new}
