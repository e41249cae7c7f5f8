"""The assembly of all clusters' draft addons into the files of a fleet."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import Any

from stackgen.features.importers.flux.draft import Draft
from stackgen.features.importers.flux.inventory import Inventory
from stackgen.features.importers.flux.overrides import override
from stackgen.features.importers.flux.pieces import Piece
from stackgen.features.importers.flux.spread import Clusters, spread, spread_pieces
from stackgen.features.importers.flux.text import Appended, Brief, Names, as_input
from stackgen.model.files import FileTree
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit_value

Drafts = Mapping[str, Mapping[str, Draft]]
"""Draft addons by name, and then by cluster."""

_ORDER = (
    *("namespace", "existingNamespace", "dependsOn", "chart", "floating", "valuesFrom", "valuesFiles"),
    *("values", "manifests", "allowPlaintextSecrets", "patches", "flux"),
)
_MOST_INLINE_LINES = 20


def stack_name(stack: str, clusters: Clusters, everyone: Clusters, inventory: Inventory) -> str:
    return stack if clusters == everyone else f"{stack}-{inventory.title(clusters)}"[:63].rstrip("-_.")


def assemble(drafts: Drafts, stack: str, defaults: Any, inventory: Inventory, schemas: bool) -> FileTree:
    """Returns the stacks and the inventory for the drafts, as files.

    Addons that only some clusters have make a stack of their own. With `schemas`, each stack's file names its
    JSON schema for editors.
    """
    files: FileTree = {}
    everyone = tuple(sorted({cluster for each in drafts.values() for cluster in each}))
    for clusters in sorted({tuple(sorted(each)) for each in drafts.values()}, key=lambda c: (-len(c), c)):
        name = stack_name(stack, clusters, everyone, inventory)
        while f"stacks/{name}/stack.yaml" in files:
            name = f"{name[:60]}-2"
        inventory.subscribe(clusters, name)
        members = {addon: each for addon, each in drafts.items() if tuple(sorted(each)) == clusters}
        writer = _Stack(f"stacks/{name}", clusters, inventory, files)
        addons = writer.addons(members, defaults)
        files[f"stacks/{name}/stack.yaml"] = _document({"addons": addons}, "stack" if schemas else None)
    for clusters, document in inventory.documents.items():
        files[f"{inventory.folder(clusters)}.yaml"] = _document(document, None)
    return files


def _document(data: Object, schema: str | None) -> bytes:
    """Writes a stack's or inventory's document, with a blank line between addons."""
    heading = f"# yaml-language-server: $schema=../../schemas/{schema}.json\n" if schema else ""
    text = as_input({key: value for key, value in data.items() if key != "addons"})
    addons = [as_input({"addons": {name: addon}}) for name, addon in data.get("addons", {}).items()]
    body = "\n".join([*addons[:1], *(each.partition("\n")[2] for each in addons[1:])])
    return f"{heading}{text}{body}".encode()


def _settings(draft: Draft, defaults: Any) -> Object:
    flux = {key: override(key, target, defaults) for key, target in draft.targets.items()}
    if draft.outside:
        flux["kustomization"].setdefault("spec", {})["dependsOn"] = draft.outside
    flux = {key: value for key, value in flux.items() if value}
    return {**draft.settings, **({"flux": flux} if flux else {})}


class _Stack:
    def __init__(self, folder: str, clusters: Clusters, inventory: Inventory, files: FileTree) -> None:
        self._folder = folder
        self._clusters = clusters
        self._inventory = inventory
        self._files = files

    def addons(self, drafts: Drafts, defaults: Any) -> Object:
        """Returns the stack's addons, and writes what only some clusters have to the inventory."""
        spreads = {
            name: spread_pieces({cluster: draft.pieces for cluster, draft in each.items()})
            for name, each in drafts.items()
        }
        shared = _shared(
            [piece for placed, _ in spreads.values() for piece in placed.get(self._clusters, ())]
        )
        addons = {}
        for name, each in drafts.items():
            layers = spread({cluster: _settings(draft, defaults) for cluster, draft in each.items()})
            placed, patches = spreads[name]
            for clusters, pieces in placed.items():
                layers.setdefault(clusters, {})["manifests"] = self._manifests(name, clusters, pieces, shared)
            for clusters, entries in patches.items():
                has_chart = any("chart" in each[cluster].settings for cluster in clusters)
                _add_patches(layers.setdefault(clusters, {}), entries, has_chart)
            self._move_values(name, layers[self._clusters])
            for clusters, layer in layers.items():
                layer = {key: layer[key] for key in _ORDER if key in layer}
                if clusters == self._clusters:
                    addons[name] = layer
                else:
                    self._inventory.layer(clusters).setdefault("addons", {})[name] = layer
        return addons

    def _manifests(self, addon: str, clusters: Clusters, pieces: list[Piece], shared: dict[str, str]) -> Any:
        if clusters != self._clusters:
            folder = f"{self._inventory.folder(clusters)}/{addon}"
            self._write(folder, pieces)
            return Appended(Names([folder.split("/", 2)[2]]))
        own = [piece for piece in pieces if piece.origin not in shared]
        self._write(f"{self._folder}/manifests/{addon}", own)
        used = {shared[piece.origin]: piece for piece in pieces if piece.origin in shared}
        self._files |= {f"{self._folder}/{path}": piece.files[piece.name] for path, piece in used.items()}
        entries = [f"manifests/{addon}"] if own else []
        for path in used:
            folder = posixpath.dirname(path)
            all_of_it = all(other in used for other in shared.values() if other.startswith(f"{folder}/"))
            entries.append(folder if all_of_it else path)
        return Names(x for x in dict.fromkeys(entries) if not any(x.startswith(f"{y}/") for y in entries))

    def _write(self, folder: str, pieces: list[Piece]) -> None:
        self._files |= {f"{folder}/{path}": data for piece in pieces for path, data in piece.files.items()}

    def _move_values(self, addon: str, layer: Object) -> None:
        text = as_input(layer.get("values") or {})
        if text.count("\n") > _MOST_INLINE_LINES:
            del layer["values"]
            layer["valuesFiles"] = Names([f"values/{addon}.yaml"])
            self._files[f"{self._folder}/values/{addon}.yaml"] = text.encode()


def _shared(pieces: list[Piece]) -> dict[str, str]:
    """Returns new paths for the old files that several addons use as they are, such as a component's."""
    uses = [piece.origin for piece in pieces if piece.origin.endswith((".yaml", ".yml"))]
    origins = sorted({origin for origin in uses if uses.count(origin) > 1 and "/." not in f"/{origin}"})
    if not origins:
        return {}
    top = posixpath.commonpath([posixpath.dirname(posixpath.dirname(f"/{origin}")) for origin in origins])
    return {origin: f"shared/{posixpath.relpath(f'/{origin}', top)}" for origin in origins}


def _add_patches(layer: Object, entries: list[Object], has_chart: bool) -> None:
    if not has_chart:
        layer["patches"] = Appended([{**entry, "target": Brief(entry["target"])} for entry in entries])
        return
    # The addon's `patches` would also become post-renderers, which upgrades the release.
    texts = [{**entry, "patch": emit_value(entry["patch"])} for entry in entries]
    flux = layer["flux"] = dict(layer.get("flux", {}))
    partial = flux["kustomization"] = Brief(flux.get("kustomization", {}))
    partial["spec"] = {**partial.get("spec", {}), "patches": Appended(texts)}
