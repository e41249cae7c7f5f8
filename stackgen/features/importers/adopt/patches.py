"""The patches that take a cluster's objects to their stages.

All are in one file of the cluster's folder, and reach nested Kustomizations through their parents'
`spec.patches`. So no file that other clusters read is edited.
"""

from __future__ import annotations

from collections.abc import Mapping

from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.kustomization import as_flux_writes
from stackgen.features.importers.adopt.moves import Move, Stage, Stages, is_protected
from stackgen.features.importers.flux.artifact import checkout
from stackgen.features.importers.flux.build import Item
from stackgen.features.importers.flux.handover_files import HEADING, patch_file, with_patches
from stackgen.features.importers.flux.layout import Tree, join
from stackgen.features.importers.flux.old import OldCluster, Unit
from stackgen.features.importers.flux.pieces import DELETION, target_of
from stackgen.features.importers.flux.text import as_manifest
from stackgen.model import layout
from stackgen.model.plan import Object, identify

Edits = dict[str, bytes | None]
"""Files of the old repository in the order in which they are safe to write. None deletes one."""

_PROTECTION = (
    f"{{apiVersion: v1, kind: Any, metadata: {{name: any, annotations: {{{layout.PRUNE}: disabled}}}}}}"
)


def patches_of(old: OldCluster, stages: Stages) -> bytes:
    """Returns the content of a cluster's patch file, which is empty if nothing needs a patch."""
    documents = [
        as_manifest({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": f"p{i}"}, **x})
        for i, x in enumerate(_entries(old, old.root, stages, ()), 1)
    ]
    return HEADING + "---\n".join(documents).encode() if documents else b""


def patch_path(old: OldCluster) -> str:
    return join(old.path, patch_file(old.name))


def installed(old: OldCluster, patches: bytes, files: Mapping[str, bytes]) -> Edits:
    """Returns the patch file and the kustomization that lists it, for `files` that have neither.

    A folder that Flux scans gets a kustomization for as long as it has patches.
    """
    own = Tree(files).find(old.path or ".")
    path = own or join(old.path, NAMES[0])
    if not patches:
        return {path: files.get(path), patch_path(old): None}
    if own:
        listing = with_patches(files[own], patch_file(old.name))
    else:
        config = as_flux_writes(checkout(files), old.path or ".", {})[1]
        listing = HEADING + as_manifest({**config, "transformers": [patch_file(old.name)]}).encode()
    return {patch_path(old): patches, path: listing}


def entry_of(old: OldCluster, move: Move, stage: Stage) -> Object | None:
    """Returns the patch by which an object's owner takes it to a stage, or None if it needs none."""
    if stage is Stage.LISTED or (stage is Stage.PROTECTED and is_protected(move.item.data)):
        return None
    patch = DELETION if stage is Stage.DROPPED else _PROTECTION
    return {"target": _target(old, move.owner, move.item), "patch": patch}


def _entries(old: OldCluster, owner: Unit, stages: Stages, above: tuple[Unit, ...]) -> list[Object]:
    own = {move: stage for move, stage in stages.items() if move.owner is owner}
    entries = [entry for move, stage in own.items() if (entry := entry_of(old, move, stage))]
    dropped = {move.unit for move, stage in own.items() if stage is Stage.DROPPED}
    items = {identify(item.data): item for item in owner.items}
    for child in (x for x in owner.children if x not in dropped and x not in above):
        if inner := _entries(old, child, stages, (*above, child)):
            item = items[child.listed]
            added: list[tuple[str, object]]
            added = [("/spec/patches/-", x) for x in inner] if dig(item.data, "spec", "patches") else []
            steps = [{"op": "add", "path": at, "value": x} for at, x in added or [("/spec/patches", inner)]]
            entries.append({"target": _target(old, owner, item), "patch": as_manifest(steps)})
    return entries


def _target(old: OldCluster, owner: Unit, item: Item) -> Object:
    """Returns the target that selects an object where its owner's patch runs.

    Hashes come last of all, and `spec.patches` run before the namespace and affixes of their kustomization.
    """
    assert owner.build
    identity, config = identify(item.data), Tree(owner.build.files).config(owner.build.folder)
    name = item.unhashed or identity.name
    if owner is old.root:
        return target_of(identity._replace(name=name))
    name = name.removeprefix(str(config.get("namePrefix", ""))).removesuffix(
        str(config.get("nameSuffix", ""))
    )
    return target_of(
        identity._replace(name=name, namespace="" if config.get("namespace") else identity.namespace)
    )
