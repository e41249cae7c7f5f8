"""A tree of kustomizations as it is written: what each lists, and its patches."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.contents import maps, texts
from stackgen.features.importers.flux.notes import MARKER, Document, documents, with_notes
from stackgen.features.importers.flux.text import as_manifest
from stackgen.model.plan import Object

LISTS = ("resources", "bases", "components")
_WITHOUT_PATHS = (
    *("apiVersion", "kind", "namespace", "namePrefix", "nameSuffix", "images", "replicas", "labels"),
    *("commonLabels", "commonAnnotations"),
)
PATCHES = ("patchesStrategicMerge", "patches", "patchesJson6902")


class Patch(NamedTuple):
    key: str  # the list that holds it, and its place there
    number: int
    target: Object | None
    file: str | None  # None if it is inline
    documents: list[Document]


def join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


class Tree:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files

    def find(self, folder: str) -> str | None:
        """Returns the path of a folder's kustomization, if it has one."""
        return next((path for name in NAMES if (path := join(folder, name)) in self.files), None)

    def documents(self, path: str | None) -> list[Document]:
        return documents(self.files[path]) if path and path in self.files else []

    def config(self, folder: str) -> Object:
        found = (each.data for each in self.documents(self.find(folder)))
        return next((data for data in found if isinstance(data, dict)), {})

    def entries(self, folder: str) -> Iterator[tuple[str, int, str]]:
        """Yields the list, the place in it and the path of each resource and component."""
        config = self.config(folder)
        for key in LISTS:
            yield from ((key, i, join(folder, entry)) for i, entry in enumerate(texts(config.get(key))))

    def folders(self, folder: str) -> list[str]:
        """Returns the folders of a kustomization and of those below it, the inner ones first."""
        inner = (
            each for _, _, path in self.entries(folder) if self.find(path) for each in self.folders(path)
        )
        return [*dict.fromkeys(inner), folder]

    def patches(self, folder: str) -> Iterator[Patch]:
        config = self.config(folder)
        for key in PATCHES:
            listed: Any = config.get(key)
            for number, entry in enumerate(listed if isinstance(listed, list) else ()):
                if not isinstance(entry, dict):
                    entry = {"patch" if "\n" in str(entry) else "path": str(entry)}
                file = join(folder, str(entry["path"])) if entry.get("path") else None
                inline = MARKER.sub("", str(entry.get("patch") or ""))  # inside text, a marker does nothing
                found = self.documents(file) if file else documents(inline.encode())
                yield Patch(key, number, dig(entry, "target") or None, file, found)

    def moved(self, folder: str, way_back: str) -> bytes | None:
        """Returns a kustomization for another folder, or None if it has paths outside its usual lists."""
        document = self.documents(self.find(folder))[0]
        config = with_notes(document.data, [document])
        if config.keys() - {*LISTS, "patches", *_WITHOUT_PATHS}:
            return None
        for key, number, path in self.entries(folder):
            if path in self.files or self.find(path):
                config[key][number] = join(way_back, config[key][number])
        for entry in (each for each in maps(config.get("patches")) if each.get("path")):
            entry["path"] = join(way_back, entry["path"])
        return as_manifest(config).encode()
