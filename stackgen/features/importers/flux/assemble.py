"""The assembly of all clusters' draft addons into the files of a fleet."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from stackgen.features.importers.flux.draft import Draft, Overrides
from stackgen.features.importers.flux.inventory import Inventory
from stackgen.features.importers.flux.lift import (
    Trees,
    lift_substitutes,
    lift_to_addon,
    lift_values,
    lift_vars,
)
from stackgen.features.importers.flux.notes import Note, key_in, note_of, noted
from stackgen.features.importers.flux.overrides import override
from stackgen.features.importers.flux.placement import Placement
from stackgen.features.importers.flux.spread import Clusters, spread
from stackgen.features.importers.flux.text import Appended, Names, as_input
from stackgen.model.files import FileTree
from stackgen.model.plan import Object

Drafts = Mapping[str, Mapping[str, Draft]]
"""Draft addons by name, and then by cluster."""

_ORDER = (
    *("enabled", "namespace", "existingNamespace", "dependsOn", "chart", "floating", "valuesFrom"),
    *("valuesFiles", "values", "charts", "manifests", "allowPlaintextSecrets", "flux"),
)
_KEYS = ("kind", "name", "labels", "selector", "stacks", "flux", "vars")
_MOST_INLINE_LINES = 20


def assemble(
    drafts: Drafts, stack: str, defaults: Any, inventory: Inventory, *, schemas: bool, is_new: bool
) -> tuple[FileTree, Object]:
    """Returns the stacks and the inventory for the drafts as files, and more defaults for a new fleet.

    Addons that only some clusters have make a stack of their own. With `schemas`, each stack's file names its
    JSON schema for editors.
    """
    trees: Trees = {
        name: {c: _settings(x, defaults) for c, x in each.items()} for name, each in drafts.items()
    }
    if inventory.is_own:
        variables = lift_vars(trees, inventory.labels)
        inventory.add({cluster: {"vars": x} if x else {} for cluster, x in variables.items()})
    lifted = lift_substitutes(trees) if is_new else {}
    for each in trees.values():
        lift_to_addon(each)
    stacks = _stack_names(drafts, stack, inventory)
    home = f"stacks/{next(iter(stacks.values()))}"
    files = {f"{home}/shared/{name}.yaml": as_input(x).encode() for name, x in lift_values(trees).items()}
    folders = {name: f"stacks/{stacks[tuple(sorted(each))]}" for name, each in drafts.items()}
    placement = Placement(
        {name: {c: x.pieces for c, x in each.items()} for name, each in drafts.items()}, home
    )
    addons: dict[str, Object] = {folder: {} for folder in folders.values()}
    for name, each in trees.items():
        everyone, layers = tuple(sorted(each)), spread(each)
        for clusters in dict.fromkeys([*layers, *placement.layers(name)]):
            layer, in_stack = dict(layers.get(clusters, {})), clusters == everyone
            folder = folders[name] if in_stack else posixpath.dirname(inventory.folder(clusters))
            own = f"{folder}/manifests/{name}" if in_stack else f"{inventory.folder(clusters)}/{name}"
            if entries := Names(posixpath.relpath(x, folder) for x in placement.write(name, clusters, own)):
                layer["manifests"] = entries if in_stack else Appended(entries)
            layer = _finished(layer, f"values/{name}" if in_stack else "", folder, home, files)
            if in_stack:
                heading = next(iter(drafts[name].values())).unit.heading
                addons[folder][noted(name, Note(heading))] = layer
            else:
                inventory.layer(clusters).setdefault("addons", {})[name] = layer
    for folder, held in addons.items():
        files[f"{folder}/stack.yaml"] = _document({"addons": held}, "stack" if schemas else None)
    for clusters, document in inventory.documents.items():
        files[f"{inventory.folder(clusters)}.yaml"] = _document(document, None)
    return files | placement.files, lifted


def _stack_names(drafts: Drafts, stack: str, inventory: Inventory) -> dict[Clusters, str]:
    names: dict[Clusters, str] = {}
    for clusters in sorted({tuple(sorted(each)) for each in drafts.values()}, key=lambda c: (-len(c), c)):
        name = stack if clusters == inventory.everyone else f"{stack}-{inventory.title(clusters)}"
        name = name[:63].rstrip("-_.")
        while name in names.values():
            name = f"{name[:58]}-{len(names)}"
        names[clusters] = name
        inventory.subscribe(clusters, name)
    return names


def _document(data: Object, schema: str | None) -> bytes:
    """Writes a stack's or inventory's document, with a blank line between addons."""
    heading = f"# yaml-language-server: $schema=../../schemas/{schema}.json\n" if schema else ""
    text = as_input({key: data[key] for key in _KEYS if key in data})
    addons = [as_input({"addons": {name: addon}}) for name, addon in data.get("addons", {}).items()]
    body = "\n".join([*addons[:1], *(each.partition("\n")[2] for each in addons[1:])])
    return f"{heading}{text}{body}".encode()


def _settings(draft: Draft, defaults: Any) -> Object:
    def with_overrides(settings: Object, targets: Overrides) -> Object:
        flux = {key: override(key, target, defaults) for key, target in targets.items()}
        if draft.outside and "kustomization" in flux:
            flux["kustomization"].setdefault("spec", {})["dependsOn"] = draft.outside
        flux = {key: value for key, value in flux.items() if value}
        return {**settings, **({"flux": flux} if flux else {})}

    charts = {name: with_overrides(each.settings, each.targets) for name, each in draft.charts.items()}
    return with_overrides({**draft.settings, **({"charts": charts} if charts else {})}, draft.targets)


def _finished(layer: Object, values: str, folder: str, home: str, files: FileTree) -> Object:
    """Returns an addon or an entry of `charts` in order, with long values moved to the file `values`."""
    layer = dict(layer)
    named = [posixpath.relpath(f"{home}/shared/{x}.yaml", folder) for x in layer.pop("valuesFiles", ())]
    key = key_in(layer, "values")
    text = as_input({key: layer.get(key) or {}})
    if values and text.count("\n") > _MOST_INLINE_LINES:
        above = (note_of(key) or Note()).before
        first, *rest = text.split("\n")[len(above) :]
        is_plain = first == "values:" and all(x.startswith("  ") for x in rest if x)
        body = "\n".join(line[2:] for line in rest) if is_plain else as_input(layer[key])
        files[f"{folder}/{values}.yaml"] = "\n".join([*above, body]).encode()
        named.append(f"{values}.yaml")
        del layer[key]
    if named:
        layer["valuesFiles"] = Names(named)
    if "charts" in layer:
        layer["charts"] = {
            name: _finished(entry, values and f"{values}/{name}", folder, home, files)
            for name, entry in layer["charts"].items()
        }
    return {key_in(layer, key): layer[key] for key in _ORDER if key in layer}
