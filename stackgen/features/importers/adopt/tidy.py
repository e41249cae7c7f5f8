"""Take out of the old repository what only the Kustomizations that were handed over read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.features.importers.adopt.handover import Handover, edited
from stackgen.features.importers.adopt.moves import below
from stackgen.features.importers.adopt.patches import Edits
from stackgen.features.importers.adopt.readers import Readers
from stackgen.features.importers.flux.cut import cut
from stackgen.features.importers.flux.layout import Tree, join
from stackgen.features.importers.flux.notes import documents
from stackgen.features.importers.flux.old import Key, OldCluster, Unit, files_read
from stackgen.features.importers.flux.text import as_manifest
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_kustomization
from stackgen.model.plan import Identity, Object, identify

_EMPTY = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": []}


def tidy(handovers: Sequence[Handover], live: Mapping[str, Object]) -> tuple[Edits, dict[str, str]]:
    """Returns the edits that remove what was handed over, and the files that stay, each with a reader.

    `live` has the clusters' other Kustomizations. No edit is made that changes what any owner applies.
    """
    files = handovers[0].old.repository
    before = {path: None for each in handovers for path in files_read(each.old)}
    others = _readers(handovers, live, [path for path in files if path not in before])
    changed: FileTree = {}
    for each in handovers:
        for owner in each.staying():
            changed |= {x: text for x, text in _cut(each, owner).items() if x not in others.reader_of}
    edits: Edits = {path: text for path, text in changed.items() if text}
    edits |= {path: None for path, text in changed.items() if not text}
    after = _followed(handovers, edited(files, edits))
    if after is None:
        return {}, {}
    still = {path for old in after for path in files_read(old)}
    unread = [path for path in before if path not in still and not edits.get(path)]
    edits |= {path: None for path in unread if path not in others.reader_of}
    kept = [*unread, *(path for each in handovers for path in each.listing_files())]
    return edits, {path: others.reader_of[path] for path in kept if path in others.reader_of}


def _readers(handovers: Sequence[Handover], live: Mapping[str, Object], paths: list[str]) -> Readers:
    olds = [each.old for each in handovers]
    units = [unit for old in olds for unit in old.units.values()]
    foreign = {dig(x.spec, "sourceRef", "name") for x in units if x.foreign}
    foreign -= {dig(x.spec, "sourceRef", "name") for x in units if not x.foreign}
    readers = Readers(olds[0].repository, [old.path for old in olds], foreign)
    for name, data in live.items():
        readers.add_object(name, data)
    for unit in (unit for unit in units if not unit.build and not unit.foreign):
        readers.add_object(f"Kustomization {unit.key}", unit.data)
    for each in handovers:
        for (_, identity), data in _rest(each, each.old):
            if identity and not is_kustomization(data):
                readers.add_object(str(identity), data)
        for name, addon in each.built.rendered.addons.items():
            for resource in addon.applied:
                readers.add_object(f"the addon {name}", resource.data)
    readers.add_files(paths)
    return readers


def _cut(handover: Handover, owner: Unit) -> FileTree:
    """Returns the changes to the files of an owner that stays. A file that holds nothing more is empty."""
    assert owner.build
    gone = [move.item for move in handover.stages if move.owner is owner]
    files, folder, places = handover.old.repository, owner.build.folder, owner.places
    top = Tree(owner.build.files).find(folder)
    if not gone or not top:
        return {}
    as_written = {top: files[places[top]]} if top in places else {}
    changed = cut(replace(owner.build, files=owner.build.files | as_written), gone)
    found = {places[path]: text for path, text in changed.items() if path in places}
    if top not in places and len(gone) == len(owner.build.items) and owner.reads_in_place:
        # git keeps no empty folder, and Flux fails on a missing one.
        found[join(folder, NAMES[0])] = as_manifest(_EMPTY).encode()
    return {path: text if documents(text) else b"" for path, text in found.items()}


def _followed(handovers: Sequence[Handover], files: Mapping[str, bytes]) -> list[OldCluster] | None:
    """Returns the clusters as these files have them, or None if more has changed than was handed over."""
    with suppress(InputError):
        after = [each.follow(files) for each in handovers]
        if all(dict(_rest(x, x.old)) == dict(_rest(x, old)) for x, old in zip(handovers, after, strict=True)):
            return after
    return None


def _rest(handover: Handover, old: OldCluster) -> Iterator[tuple[tuple[Key, Identity | None], Object]]:
    """Yields the objects that stay with their old owners."""
    leaving = {(move.owner.key, move.identity) for move in handover.stages}
    gone = {unit.key for move in handover.stages if move.unit for unit in below(move.unit)}
    for unit in (unit for unit in old.units.values() if unit.key not in gone):
        yield (unit.key, None), {"builds": bool(unit.build)}
        for item in unit.build.items if unit.build else ():
            if (unit.key, identify(item.data)) not in leaving:
                yield (unit.key, identify(item.data)), item.data
