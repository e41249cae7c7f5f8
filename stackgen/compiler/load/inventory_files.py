"""The files under `inventory/`, as documents."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import Map, dig, locate
from stackgen.compiler.load.attachments import Attachments
from stackgen.compiler.load.formats import table
from stackgen.compiler.load.formats.kinds import source_of
from stackgen.compiler.load.formats.objects import list_items
from stackgen.compiler.load.formats.placed import as_data
from stackgen.compiler.load.formats.snapshot import check_snapshot, is_snapshot
from stackgen.model.files import Files, files_below
from stackgen.yamlio.read import Dialect, Document, read_documents
from stackgen.yamlio.text import decode

SUFFIXES = (".yaml", ".yml", ".json")
TOP_LEVEL = re.compile(r"""^(kind|name): +["']?([\w.-]+)["']? *(?:#.*)?$""", re.M)
_KINDS = (("kind", "Cluster"), ("kind", "Group"))
_NAMES_FILES = re.compile("manifests|patches|path")
_DESCRIBES_CLUSTERS = re.compile(r"\bkind\W+(?:ManagedCluster|ClusterProfile|Cluster)(?:List)?\b")

Owner = Callable[[str], str | None]
"""A function that returns the governed folder that a file lies in, if any."""


class InventoryFiles:
    """The parsed files of the inventory."""

    def __init__(self, files: Files, problems: Problems) -> None:
        self._files = files
        self._problems = problems
        self._documents: list[Document] = []
        self._tables: list[str] = []
        self._skipped: dict[str, str] = {}
        self._snapshots: set[str] = set()

    @classmethod
    def load(cls, files: Files, problems: Problems, only: Sequence[str]) -> InventoryFiles:
        """Reads the files under `inventory/`.

        With `only`, files that plainly hold nothing but other clusters are skipped, and not parsed.
        """
        loaded = cls(files, problems)
        for path in files_below(files, "inventory") if files.is_folder("inventory") else ():
            if path.lower().endswith(table.SUFFIXES):
                loaded._tables.append(path)
            elif path.lower().endswith(SUFFIXES) and (text := loaded._text(path)):
                if only and _holds_only_others(text, only):
                    loaded._skipped[path] = text
                else:
                    loaded._parse(text, path)
        return loaded

    def parse_skipped(self, wanted: Callable[[str], object]) -> bool:
        """Parses the skipped files whose text is `wanted` after all, and tells whether there were any."""
        paths = [path for path, text in self._skipped.items() if wanted(text)]
        for path in paths:
            self._parse(self._skipped.pop(path), path)
        return bool(paths)

    def is_generated(self, path: str) -> bool:
        """Tells whether a program wrote the file, so that a `Cluster` elsewhere adds to those in it."""
        return path in self._snapshots or "/generated/" in path

    def sort(
        self, layers: Iterable[Map], owner: Owner, problems: Problems
    ) -> tuple[list[Document], list[Document], list[Document]]:
        """Returns stackgen's documents, the Kubernetes objects and the tables' rows, as three lists.

        Files that layers name, such as values and manifests, are left out.
        """
        if self._skipped and (self._tables or any(_may_import(each.data) for each in self._documents)):
            self.parse_skipped(
                _NAMES_FILES.search
            )  # whichever cluster names a file, it is an attachment for all
        ours = [document for document in self._documents if _is_ours(document)]
        if len(ours) == len(self._documents) and not self._tables:
            return ours, [], []
        trees = [*layers, *(document.data for document in ours)]
        attached, deployed = _Named(trees, owner, values=True), _Named(trees, owner, values=False)
        ours, objects = [], []
        for document in self._documents:
            file = document.mark.file
            if _is_ours(document):
                ours.append(document)
            elif _is_object(document.data):
                objects += [] if file in deployed else _expand_lists(document)
            elif document.broken and _DESCRIBES_CLUSTERS.search(document.broken) and file not in deployed:
                problems.add(document.problems)
            elif file not in attached and "/kustomization." not in file:
                ours.append(document)  # so that it is told what it lacks
        rows = []
        for path in self._tables:
            if path not in deployed:
                try:
                    rows += table.read_table(decode(self._files.read(path), path), path, problems)
                except InputError as error:
                    problems.add(error.at(Mark(path)).problems)
        return ours, objects, rows

    def _text(self, path: str) -> str | None:
        try:
            text = decode(self._files.read(path), path)
            check_snapshot(text, path)
            return text
        except InputError as error:
            self._problems.add(error.at(Mark(path)).problems)
            return None

    def _parse(self, text: str, path: str) -> None:
        if is_snapshot(text):
            self._snapshots.add(path)
        for document in read_documents(text, path, Dialect.INPUT):
            if path in self._snapshots:
                self._documents.append(replace(document, data=as_data(document.data)))
            elif isinstance(document.data, list):  # JSON has no other way to hold many documents
                for index, item in enumerate(document.data):
                    self._documents.append(Document(item, locate(document.data, index) or document.mark))
                self._problems.add(document.problems)
            else:
                self._documents.append(document)


class _Named:
    """The files that layers name. A tenant that names another's file does not hide its clusters."""

    def __init__(self, trees: list[Any], owner: Owner, values: bool) -> None:
        self._owner = owner
        by_owner: dict[str | None, list[Map]] = {}
        for tree in trees:
            if dig(tree, "addons") and tree.mark:
                by_owner.setdefault(owner(tree.mark.file), []).append(tree)
        self._attachments = {folder: Attachments(own, values=values) for folder, own in by_owner.items()}

    def __contains__(self, path: str) -> bool:
        return any(path in self._attachments.get(folder, ()) for folder in {None, self._owner(path)})


def _holds_only_others(text: str, names: Sequence[str]) -> bool:
    lowered = text.lower()
    if "\\" in text or any(word.lower() in lowered for word in ("group", *names)):
        return False
    kinds = [value for key, value in TOP_LEVEL.findall(text) if key == "kind"]
    return set(kinds) == {"Cluster"} and len(kinds) >= text.count("\n---") + (not text.startswith("---"))


def _is_ours(document: Document) -> bool:
    if document.broken is not None:
        found = TOP_LEVEL.findall(document.broken)
        return any(pair in found for pair in _KINDS) and "metadata:" not in document.broken
    version, kind = (dig(document.data, key) for key in ("apiVersion", "kind"))
    return kind in ("Cluster", "Group") and (version is None or str(version).startswith("stackgen"))


def _may_import(data: Any) -> bool:
    return bool(source_of(data)) or list_items(data) is not None


def _is_object(data: Any) -> bool:
    """Tells whether a document is a Kubernetes object, and not one of stackgen's.

    Another tool's `Cluster` or `Group` is more likely stackgen's with a wrong apiVersion.
    """
    if _may_import(data):
        return True
    return bool(dig(data, "metadata")) and data.get("kind") not in ("Cluster", "Group")


def _expand_lists(document: Document) -> list[Document]:
    """Replaces a `List` by the documents that it holds."""
    items = list_items(document.data)
    if items is None:
        return [document]
    inner = (replace(document, data=item, mark=item.mark or document.mark) for item in items)
    return [found for item in inner for found in _expand_lists(item)]
