"""Which files of the old repository are read by something other than the clusters being handed over."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from stackgen.base.tree import dig, walk
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.contents import texts
from stackgen.deep.content.kustomization import named_in
from stackgen.features.importers.flux.layout import Tree, join
from stackgen.features.importers.flux.notes import documents
from stackgen.model.files import inner_path

_FLUX = re.compile(rb"fluxcd|/spec/path")
_WORD = re.compile(rb"[\w.@+/-]+")
_VARIABLE = re.compile(r"\$\{.*?\}+|<<.*?>>")


class Readers:
    """A search for the files that others read. It goes by text, and errs on the side of keeping a file.

    `own` has the folders of the clusters being handed over, and `foreign` the sources of other repositories.
    """

    def __init__(self, files: Mapping[str, bytes], own: Collection[str], foreign: Collection[str]) -> None:
        self.reader_of: dict[str, str] = {}  # by file, something that leads to it
        self._files, self._tree = files, Tree(files)
        self._own, self._foreign = own, foreign
        self._below: dict[str, list[str]] = {}
        for path in files:
            steps = path.split("/")
            for end in range(1, len(steps)):
                self._below.setdefault("/".join(steps[:end]), []).append(path)

    def add_files(self, paths: Iterable[str]) -> None:
        """Takes in what these files read: as kustomizations, as Flux objects, or by a file's whole path."""
        for path in (path for path in paths if not path.endswith(".md")):
            text = b"" if posixpath.basename(path) in NAMES else self._files[path]
            words = {x.decode().removeprefix("./") for x in _WORD.findall(text) if b"/" in x and b"." in x}
            self._add(path, [*self._read_by(path), *(word for word in words if word in self._files)])

    def add_object(self, reader: str, data: Any) -> None:
        self._add(reader, list(self._read_by_flux(data)))

    def _add(self, reader: str, paths: list[str]) -> None:
        for path in paths:
            if path not in self.reader_of:
                self.reader_of[path] = reader
                paths += self._read_by(path)

    def _read_by(self, path: str) -> Iterator[str]:
        folder, name = posixpath.split(path)
        if name in NAMES:
            for entry in named_in(self._tree.config(folder or ".")):
                yield from self._built(join(folder, entry))
        if (name in NAMES or name.endswith((".yaml", ".yml"))) and _FLUX.search(self._files[path]):
            for document in documents(self._files[path]):
                yield from self._read_by_flux(document.data)

    def _built(self, path: str) -> list[str]:
        """Returns a file itself, or a folder's kustomization, or else all that is in the folder."""
        own = path if path in self._files else self._tree.find(path)
        return [own] if own else self._below.get(path, [])

    def _read_by_flux(self, data: Any) -> Iterator[str]:
        for at, node in walk(data):
            if isinstance(node, str) and at and at[-1] in ("patch", "resourcesTemplate"):
                for document in documents(_VARIABLE.sub("${any}", node).encode()):
                    yield from self._read_by_flux(document.data)
            if not isinstance(node, dict) or dig(node, "sourceRef", "name") in self._foreign:
                continue
            folder = node.get("path") if at and at[-1] in ("spec", "sync") else None
            folder = node.get("value") if node.get("path") == "/spec/path" else folder
            if isinstance(folder, str):
                for each in (folder, *(f"{folder}/{x}" for x in texts(node.get("components")))):
                    yield from (x for found in self._matching(each) for x in self._built(found))
            whole = texts(node.get("valuesFiles"))
            if dig(node, "sourceRef", "kind") == "GitRepository" and node.get("chart"):
                whole.append(str(node["chart"]))
            if str(node.get("from")).startswith("@"):
                whole.append(node["from"].partition("/")[2].partition("/**")[0])
            for found in (found for each in whole for found in self._matching(each)):
                yield from self._below.get(found, [found])

    def _matching(self, path: str) -> list[str]:
        """Returns the folders and files that a path may stand for, whatever its variables are."""
        pattern = inner_path(_VARIABLE.sub("*", path))
        if "*" not in pattern:
            found = [pattern] if pattern in self._below or pattern in self._files else []
        else:
            inside = tuple(f"{folder}/" for folder in self._own)
            found = [x for x in self._below if fnmatchcase(x, pattern) and not x.startswith(inside)]
        return [each for each in found if each not in self._own]
