"""Take objects out of a tree of kustomizations, with the entries and patches that were there for them."""

from __future__ import annotations

from typing import Any

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.build import Build, Item
from stackgen.features.importers.flux.layout import LISTS, PATCHES, Patch, Tree
from stackgen.features.importers.flux.notes import Document, NotedList, with_notes
from stackgen.features.importers.flux.remote import kind_and_name
from stackgen.features.importers.flux.text import as_manifest
from stackgen.model.files import FileTree
from stackgen.model.plan import Object

_GENERATORS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
_MAKES_OBJECTS = (*LISTS, *_GENERATORS, "generators")


def cut(build: Build, gone: list[Item]) -> FileTree:
    """Returns the files that change when a build loses these objects. One that holds nothing more is empty.

    The result must be built to know that it is right: a file may be read twice, or by a replacement.
    """
    cutter = _Cutter(build, gone)
    for folder in cutter.tree.folders(build.folder):
        cutter.kustomization(folder)
    return cutter.changed


def without_entries(document: Document, dropped: set[tuple[str, int]]) -> Object:
    """Returns a kustomization with its notes, less some entries of its lists, and the lists that empty."""
    config: Object = with_notes(document.data, [document])
    for key in {key for key, _ in dropped}:
        kept = [i for i in range(len(config[key])) if (key, i) not in dropped]
        items = NotedList(config[key][i] for i in kept)
        items.notes = [config[key].notes[i] for i in kept]
        config[key] = items
        if not items:
            del config[key]
    return config


class _Cutter:
    def __init__(self, build: Build, gone: list[Item]) -> None:
        self.tree = Tree(build.files)
        self.changed: FileTree = {}
        self._build = build
        ids = set(map(id, gone))
        self._left = [item for item in build.items if id(item) not in ids]
        self._names = self._names_of(gone) - self._names_of(self._left)
        self._gone = gone
        self._empty: set[str] = set()
        for file in {item.file for item in gone if item.file and not item.generated}:
            taken = [build.written(item) for item in gone if item.file == file]
            self._keep(file, [x for x in self.tree.documents(file) if not any(x is y for y in taken)])

    def _names_of(self, items: list[Item]) -> set[tuple[Any, Any]]:
        return {kind_and_name(data) for x in items for data in (x.data, self._build.written(x).data)}

    def _keep(self, file: str, kept: list[Document]) -> None:
        self.changed[file] = "---\n".join(each.text for each in kept).encode()
        self._empty |= set() if kept else {file}

    def kustomization(self, folder: str) -> None:
        dropped = {(key, number) for key, number, path in self.tree.entries(folder) if path in self._empty}
        dropped |= {(patch.key, patch.number) for patch in self.tree.patches(folder) if self._goes(patch)}
        path = self.tree.find(folder)
        made = {
            (x.data["kind"], x.unhashed or x.data["metadata"]["name"]) for x in self._gone if x.file == path
        }
        for key, kind in _GENERATORS.items():
            listed = enumerate(maps(self.tree.config(folder).get(key)))
            dropped |= {(key, number) for number, entry in listed if (kind, entry.get("name")) in made}
        if not dropped or not path:
            return
        config = without_entries(self.tree.documents(path)[0], dropped)
        is_part = config.get("kind") == "Component" and config.keys() - {"apiVersion", "kind"}
        if is_part or any(map(config.get, _MAKES_OBJECTS)):
            self.changed[path] = as_manifest(config).encode()
        elif folder == self._build.folder:
            left = {key: value for key, value in config.items() if key not in PATCHES}
            self.changed[path] = as_manifest({**left, "resources": []}).encode()
        else:
            self.changed[path] = b""
            self._empty.add(folder)

    def _goes(self, patch: Patch) -> bool:
        """Tells whether a patch was only for objects that go. A file that is so in part loses that part."""
        if patch.target:
            kind = dig(patch.target, "kind")
            if self._build.remote or any(self._build.selects(patch.target, x) for x in self._left):
                return False
            is_spent = any(self._build.selects(patch.target, x) for x in self._gone)
            return bool(kind) and (is_spent or kind == "HelmRelease")
        kept = [each for each in patch.documents if kind_and_name(each.data) not in self._names]
        if patch.file and len(kept) < len(patch.documents):
            self._keep(patch.file, kept)
        return not kept
