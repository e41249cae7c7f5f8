"""Skip the clusters whose folder holds exactly what the same inputs rendered to before.

The record says only "these inputs give these bytes". The folder's bytes are always read, and whatever
differs goes the whole way, through the guard.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import astuple
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from stackgen.adapters.disk.cache import read_entry, write_entry
from stackgen.adapters.disk.observed import Answers, ObservedFiles
from stackgen.base.errors import Mark, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.files import FileTree
from stackgen.output import fingerprint
from stackgen.output.folder import ClusterFolder
from stackgen.output.guard.hubs import HubContract

FEWEST_CLUSTERS = 32  # fewer are rendered as quickly as they are looked up
_LIBRARIES = ("jinja2", "pydantic", "ruamel.yaml", "jsonschema_rs")


class CacheEntry(NamedTuple):
    """One cluster's last render."""

    inputs: str
    output: str
    warnings: list[Any]
    contract: list[list[str]] | None

    def problems(self) -> list[Problem]:
        return [Problem(text, Mark(*mark) if mark else None, *rest) for text, mark, *rest in self.warnings]

    def hub_contract(self) -> HubContract | None:
        return (
            HubContract(frozenset(self.contract[0]), frozenset(self.contract[1]), frozenset())
            if self.contract
            else None
        )


class RenderCache:
    @classmethod
    def of(cls, root: Path, files: ObservedFiles, loaded: Answers, compiler: Compiler) -> RenderCache | None:
        fleet = compiler.fleet
        layers = (*fleet.shared_layers, *(cluster.layer for cluster in fleet.clusters.values()))
        if compiler.problems.failed or any(Problems(x.problems).failed for x in layers):
            return None
        return None if os.environ.get("STACKGEN_NO_CACHE") else cls(root, files, loaded, compiler)

    def __init__(self, root: Path, files: ObservedFiles, loaded: Answers, compiler: Compiler) -> None:
        self._files = files
        self._compiler, fleet = compiler, compiler.fleet
        self._name = f"renders/{fingerprint.of_text(repr((root, compiler.selection)))[:32]}"
        self._own_files = self._files_of_clusters()
        self._families = {
            name: fingerprint.of_text(
                repr([fingerprint.of_document(x.document) for x in (hub.cluster, *hub.spokes.values())])
            )
            for name, hub in fleet.hubs.items()
        }
        loaded = {
            question: answer
            for question, answer in loaded.items()
            if question.startswith("read ") and question.removeprefix("read ") not in self._own_files
        }
        self._shared = fingerprint.of_text(repr((sorted(loaded.items()), sys.version, [*_program()])))
        last = read_entry(self._name)
        valid = last and last["shared"] == self._shared and files.still_gives(last["answers"])
        self._answers: Answers = last["answers"] if valid else {}
        self._known: dict[str, Any] = last["clusters"] if valid else {}
        self._grown = False

    def _files_of_clusters(self) -> set[str]:
        """Those that matter only through clusters' documents. Under policies, any may bear on others."""
        fleet, reads = self._compiler.fleet, self._files.reads
        if fleet.governed:
            return set()
        found = {
            file for cluster in fleet.clusters.values() for file in fingerprint.files_of(cluster.document)
        }
        return {file for file in found if reads[file] == 1} - {
            group.layer.mark.file for group in fleet.groups
        }

    def _inputs(self, name: str) -> str:
        """A hub and its spokes bear on each other."""
        cluster = self._compiler.fleet.clusters[name]
        return self._families.get(cluster.hub or name) or fingerprint.of_document(cluster.document)

    def look_up(self, name: str, folder: ClusterFolder) -> CacheEntry | None:
        known = CacheEntry(*self._known[name]) if name in self._known else None
        if known and known.inputs == self._inputs(name) and (files := folder.read_all()):
            return known if fingerprint.of_files(files) == known.output else None
        return None

    def describe(
        self, name: str, files: FileTree, warnings: list[Problem], contract: HubContract | None
    ) -> CacheEntry | None:
        """None if it rests on what the record leaves out: lines in the inventory, or other clusters."""
        if self._compiler.resolver.scopes.looked_across or any(
            x.mark and x.mark.file in self._own_files for x in warnings
        ):
            return None
        sets = [sorted(contract.wants), sorted(contract.offers)] if contract else None
        return CacheEntry(
            self._inputs(name), fingerprint.of_files(files), [astuple(x) for x in warnings], sets
        )

    def learn(self, name: str, known: CacheEntry | None, answers: Answers) -> None:
        """`answers` are what the files told the renderer meanwhile."""
        self._answers |= answers
        if known:
            self._known[name] = known
            self._grown = True

    def save(self) -> None:
        if self._grown:
            clusters = {name: x for name, x in self._known.items() if name in self._compiler.fleet.clusters}
            write_entry(self._name, {"shared": self._shared, "answers": self._answers, "clusters": clusters})


def _program() -> Iterator[tuple[str, int, int]]:
    """The files of stackgen itself, and one of each library that has a say in the output."""
    package = os.path.dirname(os.path.dirname(__file__))
    files = [
        f"{folder}/{name}"
        for folder, _, names in os.walk(package)
        if not folder.endswith("__pycache__")
        for name in names
    ]
    files += [spec.origin for spec in map(find_spec, _LIBRARIES) if spec and spec.origin]
    for file in sorted(files):
        status = os.stat(file)
        yield file, status.st_size, status.st_ctime_ns
