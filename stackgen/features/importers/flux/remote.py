"""Remote bases, which are never fetched: kustomize gets a stand-in, and what is done to each is compared."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from stackgen.base.errors import redact
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.contents import texts
from stackgen.features.importers.flux.layout import Tree
from stackgen.features.importers.flux.notes import documents
from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit_all

_REMOTE = re.compile(r"\w+://|git@|git::|(?:github|gitlab)\.com/|bitbucket\.org/")
_STAND_IN = re.compile(r"remote-base-[0-9a-f]{16}\.yaml")
_NO_EFFECT = (
    *("apiVersion", "kind", "metadata", "resources", "bases", "configurations", "generatorOptions"),
    *("patches", "patchesStrategicMerge", "patchesJson6902"),
)


def is_stand_in(path: object) -> bool:
    return bool(_STAND_IN.fullmatch(posixpath.basename(str(path))))


class StandIns(Mapping[str, bytes]):
    """A source's files, in which each remote resource of a kustomization is a file beside it."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._urls: dict[str, str] = {}
        self._stubs: dict[str, dict[Any, Object]] = {}

    def __getitem__(self, path: str) -> bytes:
        if is_stand_in(path):
            own = {"apiVersion": "stackgen/v1", "kind": "RemoteBase", "metadata": {"name": _digest(path)}}
            return emit_all([own, *self._stubs.get(path, {}).values()]).encode()
        content = self._files[path]
        for document in documents(content) if posixpath.basename(path) in NAMES else ():
            named = [entry for key in ("resources", "bases") for entry in texts(dig(document.data, key))]
            for url in sorted(filter(_REMOTE.match, named), key=len, reverse=True):
                if redact(url) == url:
                    self._urls[name := f"remote-base-{_digest(url)}.yaml"] = url
                    content = content.replace(url.encode(), name.encode())
        return content

    def __contains__(self, path: object) -> bool:
        return path in self._files or is_stand_in(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def restored(self, content: bytes) -> bytes:
        """Returns a kustomization with its URLs again."""
        for name, url in self._urls.items():
            content = content.replace(name.encode(), url.encode())
        return content

    def follow(self, tree: Tree, folder: str, local: set[tuple[Any, Any]]) -> dict[str, list[Object]]:
        """Returns, by URL, what each kustomization above a remote base does to it.

        A patch that names none of the `local` kinds and names gets a stub to apply to.
        """
        trails: dict[str, list[Object]] = {}
        stubbed = set(local)
        for path, chain in _chains(tree, folder):
            steps = []
            for each in chain:
                patches = [
                    {"target": patch.target, "patch": document.data}
                    for patch in tree.patches(each)
                    for document in patch.documents
                    if patch.target or kind_and_name(document.data) not in local
                ]
                for data in (patch["patch"] for patch in patches if not patch["target"]):
                    if isinstance(dig(data, "metadata"), dict) and kind_and_name(data) not in stubbed:
                        stubbed.add(kind_and_name(data))
                        self._stubs.setdefault(path, {})[kind_and_name(data)] = _stub(data)
                step = {key: value for key, value in tree.config(each).items() if key not in _NO_EFFECT}
                steps.append({key: value for key, value in {**step, "patches": patches}.items() if value})
            trails.setdefault(self._urls[posixpath.basename(path)], []).extend(filter(None, steps))
        return trails


def kind_and_name(data: Any) -> tuple[Any, Any]:
    return str(dig(data, "kind")), str(dig(data, "metadata", "name"))


def _chains(tree: Tree, folder: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each stand-in, and the folders of the kustomizations above it, from the inside out."""
    for _, _, path in tree.entries(folder):
        if is_stand_in(path):
            yield path, [folder]
        elif tree.find(path):
            yield from ((found, [*chain, folder]) for found, chain in _chains(tree, path))


def _stub(patch: Object) -> Object:
    names = {key: value for key, value in patch["metadata"].items() if key in ("name", "namespace")}
    return {"apiVersion": patch.get("apiVersion"), "kind": patch.get("kind"), "metadata": names}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
