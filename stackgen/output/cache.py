"""Skip the clusters whose folder holds exactly what the same inputs rendered to before.

The record says only "these inputs give these bytes". The folder is always checked, and whatever
differs goes the whole way, through the guard. Where only some addons' values or versions have changed since,
the folder is the start from which to build just those.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any, NamedTuple

from stackgen.adapters.disk.cache import read_entry, write_entry
from stackgen.adapters.disk.observed import Answers, ObservedFiles
from stackgen.adapters.git.trees import blob_id
from stackgen.base.errors import Mark, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.files import FileTree
from stackgen.model.fleet import Fleet, Hub
from stackgen.output import fingerprint
from stackgen.output.folder import Folder
from stackgen.output.guard.hubs import HubContract
from stackgen.output.hashing import Hasher
from stackgen.output.parts import Parts, parts_of

FEWEST_CLUSTERS = 32  # fewer are rendered as quickly as they are looked up
_SHA1 = "0" * 40  # files go by their ids in git, so that a commit's need not be read


class CacheEntry(NamedTuple):
    """One cluster's last render."""

    inputs: str
    output: str
    warnings: list[Any]
    contract: list[list[str]] | None
    answers: Answers  # about files that only this cluster rests on

    def problems(self) -> list[Problem]:
        return [Problem(text, Mark(*mark) if mark else None, *rest) for text, mark, *rest in self.warnings]

    def hub_contract(self) -> HubContract | None:
        return (
            HubContract(frozenset(self.contract[0]), frozenset(self.contract[1]), frozenset())
            if self.contract
            else None
        )


class Found(NamedTuple):
    """An entry, and the ids of the files in a folder that is just as it says."""

    entry: CacheEntry
    ids: dict[str, str]


class Lessons(NamedTuple):
    """What a worker process found out, for the parent to store."""

    entries: dict[str, CacheEntry]  # by cluster
    answers: Answers  # that the files gave the compiler meanwhile


@dataclass(frozen=True, kw_only=True)
class RenderCache:
    files: ObservedFiles
    compiler: Compiler
    name: str
    shared: str  # a fingerprint of all that was loaded but the clusters' own files, and of the program
    parts: Parts  # the same, in parts
    changed: set[str] | None  # the keys of the parts that differ from the record's, unless `shared` is equal
    own_files: set[str]
    families: dict[str, str]  # by hub, a fingerprint of it and its spokes, which bear on each other
    answers: Answers
    entries: dict[str, Any]
    hasher: Hasher

    @classmethod
    def load(cls, files: ObservedFiles, compiler: Compiler) -> RenderCache | None:
        """Reads the record for the fleet that `compiler` has just loaded through `files`.

        There is none for a small fleet, one with errors, or a compiler that is told not to cache.
        """
        fleet = compiler.fleet
        layers = (*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values()))
        if not compiler.cached or len(fleet.clusters) < FEWEST_CLUSTERS:
            return None
        if compiler.problems.failed or any(Problems(x.problems).failed for x in layers):
            return None
        # Nothing here says where the clone is, so the record serves any clone.
        place = fleet.repository.url, fleet.repository.branch, files.absolute("."), compiler.selection
        name = f"renders/{fingerprint.of_text(repr(place))[:32]}"
        own_files = _files_of_clusters(fleet, files)
        read = ((question.partition(" "), answer) for question, answer in files.take().items())
        loaded = {path: x for (method, _, path), x in read if method == "read" and path not in own_files}
        program, parts = fingerprint.of_program(), parts_of(fleet, loaded)
        parts = parts._replace(rest=fingerprint.of_text(parts.rest + program))
        shared = fingerprint.of_text(repr((sorted(loaded.items()), program)))
        last = read_entry(name)
        valid = last and last.get("rest") == parts.rest and files.still_gives(last["answers"])
        differing = last["addons"].items() ^ parts.addons.items() if valid else ()
        return cls(
            files=files,
            compiler=compiler,
            name=name,
            shared=shared,
            parts=parts,
            changed={key for key, _ in differing} if valid and last["shared"] != shared else None,
            own_files=own_files,
            families={key: _family(hub) for key, hub in fleet.hubs.items()},
            answers=last["answers"] if valid else {},
            entries=last["clusters"] if valid else {},
            hasher=Hasher(partial(blob_id, like=_SHA1), cached=True),
        )

    def _inputs(self, name: str) -> str:
        cluster = self.compiler.fleet.clusters[name]
        return self.families.get(cluster.hub or name) or fingerprint.of_document(cluster.document)

    def look_up(self, name: str, folder: Folder) -> Found | None:
        """Returns a cluster's entry, if its folder and all its inputs but the `changed` are as it says."""
        entry = CacheEntry(*self.entries[name]) if name in self.entries else None
        if not entry or entry.inputs != self._inputs(name) or not self.files.still_gives(entry.answers):
            return None
        if self.changed is not None and self._in_family(name):
            return None
        ids = folder.ids(self.hasher)
        return Found(entry, ids) if ids and fingerprint.of_files(ids) == entry.output else None

    def ids(self, files: FileTree) -> dict[str, str]:
        return {path: self.hasher(path, content) for path, content in files.items()}

    def _in_family(self, name: str) -> bool:
        """Tells whether a cluster is a hub or a spoke, which are compiled for each other."""
        return bool(self.compiler.fleet.clusters[name].hub) or name in self.families

    def describe(
        self,
        name: str,
        ids: dict[str, str],
        warnings: list[Problem],
        contract: HubContract | None,
        read_alone: Collection[str],
    ) -> CacheEntry | None:
        """Returns the entry for a cluster that was just compiled. `read_alone` is as in its plan.

        There is none if it rests on what the record leaves out: lines in the inventory, or other clusters.
        """
        if self.compiler.resolver.scopes.looked_across or any(
            x.mark and x.mark.file in self.own_files for x in warnings
        ):
            return None
        sets = [sorted(contract.wants), sorted(contract.offers)] if contract else None
        answers = {} if self._in_family(name) else self.files.take_single_reads(read_alone)
        output = fingerprint.of_files(ids)
        return CacheEntry(self._inputs(name), output, [astuple(x) for x in warnings], sets, answers)

    def lessons(self, entries: dict[str, CacheEntry]) -> Lessons:
        """Pairs new entries with what the files have answered since the last call."""
        return Lessons(entries, self.files.take())

    def save(self, lessons: Iterable[Lessons]) -> None:
        """Stores the record, if there are new entries."""
        answers, new = dict(self.answers), dict[str, CacheEntry]()
        for each in lessons:
            answers |= each.answers
            new |= each.entries
        if new:
            entries = self.entries.items() if self.changed is None else ()
            kept = {name: x for name, x in entries if name in self.compiler.fleet.clusters}
            record = {"shared": self.shared, "answers": answers, "clusters": kept | new}
            write_entry(self.name, record | self.parts._asdict())


def _files_of_clusters(fleet: Fleet, files: ObservedFiles) -> set[str]:
    """Returns the files that matter only through clusters' documents. Under policies there are none."""
    if fleet.governed:
        return set()
    found = {file for cluster in fleet.clusters.values() for file in fingerprint.files_of(cluster.document)}
    return {file for file in found if files.reads[file] == 1} - {
        group.layer.mark.file for group in fleet.groups
    }


def _family(hub: Hub) -> str:
    return fingerprint.of_text(
        repr([fingerprint.of_document(x.document) for x in (hub.cluster, *hub.spokes.values())])
    )
