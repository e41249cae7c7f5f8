"""Fingerprints that keep each addon's values and version apart from all else that clusters share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stackgen.base.tree import Map, derive, dig
from stackgen.model.fleet import AddonLayer, Fleet, Layer
from stackgen.model.lock import LOCK_FILE
from stackgen.output import fingerprint


class Parts(NamedTuple):
    rest: str
    addons: dict[str, str]  # by the name of an addon, or the key of a pin


def parts_of(fleet: Fleet, loaded: Mapping[str, str]) -> Parts:
    """Splits what was `loaded`, which has a digest for each file's path.

    Only the working copies of stacks, the lock and, unless policies govern them, the groups are split.
    """
    groups = () if fleet.governed else fleet.groups
    documents = [(each.layer, each.document) for each in (*fleet.stacks.values(), *groups)]
    files = _values_files([layer for layer, _ in documents], fleet) & loaded.keys()
    rest, own = list[object](), dict[str, list[object]]()
    for number, (layer, document) in enumerate(documents):
        rest.append((layer.title, fingerprint.of_document(_without_settings(document))))
        for name, part in layer.addons.items():
            given = dig(document, "addons", name)
            read = [loaded[path] for path in _paths(part) if path in files]
            settings = fingerprint.shape([dig(given, "values"), dig(given, "chart", "version")])
            own.setdefault(name, []).append((number, settings, read))
    own |= {key: [pin] for key, pin in fleet.lock.pins.items() if not pin.vendor}
    rest.append(
        fleet.lock.model_copy(update={"pins": {k: x for k, x in fleet.lock.pins.items() if x.vendor}})
    )
    files |= {LOCK_FILE, *(path for _, document in documents for path in fingerprint.files_of(document))}
    rest += [(path, digest) for path, digest in sorted(loaded.items()) if path not in files]
    return Parts(fingerprint.of_text(repr(rest)), {k: fingerprint.of_text(repr(x)) for k, x in own.items()})


def _without_settings(document: Map) -> Map:
    """Blanks each addon's values and its chart's version. That they are there still counts."""

    def blank(node: Any, key: str) -> Any:
        return {**node, key: None} if isinstance(node, dict) and key in node else node

    def addon(node: Any) -> Any:
        return (
            {**blank(node, "values"), "chart": blank(node["chart"], "version")}
            if dig(node, "chart")
            else blank(node, "values")
        )

    addons = {name: addon(node) for name, node in document.get("addons", {}).items()}
    return derive({**document, "addons": addons}, document)


def _values_files(split: list[Layer], fleet: Fleet) -> set[str]:
    """Returns the values files that only the addons of these layers name, outside their `charts`."""
    ours, others = set[str](), set[str]()
    for layer in (*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values())):
        for part in layer.addons.values():
            (ours if layer.kind != "cluster" and layer in split else others).update(_paths(part))
            others.update(path for chart in part.charts.values() for path in _paths(chart))
    folders = ("stacks/", *(() if fleet.governed else ("inventory/",)))
    return {path for path in ours - others if path.startswith(folders)}


def _paths(part: AddonLayer) -> Iterator[str]:
    trees = part.files if isinstance(part.files, list) else ()
    return (tree.mark.file for tree in trees if isinstance(tree, Map) and tree.mark)
