"""Skip the clusters whose folder holds exactly what the same inputs rendered to before.

The record says only "these inputs give these bytes". The folder's bytes are always read, and whatever
differs goes the whole way, through the guard.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stackgen.adapters.disk.cache import read_entry, write_entry
from stackgen.adapters.disk.observed import Answers, ObservedFiles
from stackgen.base.errors import Mark, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.files import FileTree
from stackgen.model.fleet import Fleet, Hub
from stackgen.output import fingerprint
from stackgen.output.disk_folder import DiskFolder
from stackgen.output.guard.hubs import HubContract
from stackgen.output.hashing import Hasher

FEWEST_CLUSTERS = 32  # fewer are rendered as quickly as they are looked up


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


class Lessons(NamedTuple):
    """What a worker process found out, for the parent to store."""

    entries: dict[str, CacheEntry]  # by cluster
    answers: Answers  # that the files gave the compiler meanwhile


@dataclass(frozen=True, kw_only=True)
class RenderCache:
    files: ObservedFiles
    compiler: Compiler
    output: Path
    name: str
    shared: str  # a fingerprint of all that was loaded but the clusters' own files, and of the program
    own_files: set[str]
    families: dict[str, str]  # by hub, a fingerprint of it and its spokes, which bear on each other
    answers: Answers
    entries: dict[str, Any]
    hasher: Hasher

    @classmethod
    def load(cls, output: Path, files: ObservedFiles, compiler: Compiler) -> RenderCache | None:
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
        loaded = sorted(
            (question, answer)
            for question, answer in files.take().items()
            if question.startswith("read ") and question.removeprefix("read ") not in own_files
        )
        shared = fingerprint.of_text(repr((loaded, fingerprint.of_program())))
        last = read_entry(name)
        valid = last and last["shared"] == shared and files.still_gives(last["answers"])
        return cls(
            files=files,
            compiler=compiler,
            output=output,
            name=name,
            shared=shared,
            own_files=own_files,
            families={key: _family(hub) for key, hub in fleet.hubs.items()},
            answers=last["answers"] if valid else {},
            entries=last["clusters"] if valid else {},
            hasher=Hasher(fingerprint.of_bytes, cached=True),
        )

    def _inputs(self, name: str) -> str:
        cluster = self.compiler.fleet.clusters[name]
        return self.families.get(cluster.hub or name) or fingerprint.of_document(cluster.document)

    def look_up(self, name: str) -> CacheEntry | None:
        """Returns a cluster's entry if neither its inputs nor its folder have changed since."""
        entry = CacheEntry(*self.entries[name]) if name in self.entries else None
        if not entry or entry.inputs != self._inputs(name) or not self.files.still_gives(entry.answers):
            return None
        files = DiskFolder(self.output, self.compiler.fleet.clusters[name].folder).plain_tree()
        return entry if files and fingerprint.of_files(files, self.hasher) == entry.output else None

    def describe(
        self,
        name: str,
        files: FileTree,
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
        # A hub and its spokes are compiled for each other, and that is remembered.
        in_family = self.compiler.fleet.clusters[name].hub or name in self.families
        answers = {} if in_family else self.files.take_single_reads(read_alone)
        output = fingerprint.of_files(files, self.hasher)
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
            kept = {name: x for name, x in self.entries.items() if name in self.compiler.fleet.clusters}
            write_entry(self.name, {"shared": self.shared, "answers": answers, "clusters": kept | new})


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
