"""The conversion of built objects back to files, as near to the old ones as they can be."""

from __future__ import annotations

import base64
import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from stackgen.base.tree import dig, walk
from stackgen.compiler.manifests.kinds import group_of, is_cluster_scoped
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.features.importers.flux.build import Build, Item, reached
from stackgen.features.importers.flux.cut import cut
from stackgen.features.importers.flux.notes import MARKER, documents, markers, with_notes
from stackgen.features.importers.flux.text import Brief, as_manifest
from stackgen.model.files import FileTree
from stackgen.model.plan import Identity, Object, identify

_HEADING = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
DELETION = "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"
_KNOWN_TO_KUSTOMIZE = ("", "apps", "batch", "networking.k8s.io", "rbac.authorization.k8s.io")


@dataclass
class Piece:
    """A file, or a folder that only works whole."""

    name: str
    files: FileTree  # by their path in the addon's folder
    origin: str = ""  # a file's path in the old repository
    entry: str = ""  # for an old kustomization: its folder. Its files keep their old paths


class Writer:
    """A writer of one build's objects."""

    def __init__(self, build: Build, items: list[Item]) -> None:
        self._build = build
        self._items = items
        self._hashes = {item.data["metadata"]["name"]: item.unhashed for item in items if item.unhashed}

    def restored(self, item: Item) -> Object:
        """Returns an object with its old order and comments, and generated names without their hash."""
        return with_notes(self._unhashed(item.data), self._build.sources(item))  # type: ignore[no-any-return]

    def given_namespace(self) -> str | None:
        """Returns the namespace that kustomize gave to more than half of the objects that it gave one."""
        given = Counter(
            namespace
            for item in self._items
            if (namespace := item.data["metadata"].get("namespace"))
            and namespace != dig(self._build.written(item).data, "metadata", "namespace")
            and "$" not in namespace
        )
        return next((name for name, times in given.items() if times > given.total() / 2), None)

    def pieces(self, items: list[Item], namespace: str | None, places: dict[str, str]) -> list[Piece]:
        """Returns the files for the objects: one for each old file, and a folder for each generator."""
        by_file: dict[str, list[Item]] = {}
        for item in (item for item in items if not item.generated):
            by_file.setdefault(item.file or "gate.yaml", []).append(item)
        pieces: list[Piece] = []
        for file, held in sorted(by_file.items()):
            content = self._file(file, held, namespace)
            is_copy = content == self._build.files.get(file)
            name = _free(self._names(file if is_copy else re.sub(r"\.json$", ".yaml", file)), pieces)
            pieces.append(Piece(name, {name: content}, places.get(file, "")))
        for item in (item for item in items if item.generated):
            plain = item.unhashed or item.data["metadata"]["name"]
            name = _free([plain, f"{plain}-{item.data['metadata'].get('namespace')}"], pieces)
            files = _generator(item, namespace, self._references(item, items))
            pieces.append(Piece(name, {f"{name}/{path}": content for path, content in files.items()}))
        return pieces

    def _is_inside(self, file: str) -> bool:
        return self._build.folder == "." or file.startswith(f"{self._build.folder}/")

    def _names(self, file: str) -> list[str]:
        """Returns the names that a file could get, best first.

        Leading dots and unusual suffixes are changed, because such files would not be found.
        """
        inner = posixpath.relpath(file, self._build.folder) if self._is_inside(file) else file
        steps = [step.lstrip(".") or "file" for step in inner.split("/")]
        if not steps[-1].endswith((".yaml", ".yml", ".json")) or steps[-1] in NAMES:
            steps[-1] = f"{steps[-1].replace('.', '-')}.yaml"
        return ["/".join(steps)] if self._is_inside(file) else [steps[-1], "-".join(steps[-2:])]

    def _file(self, file: str, items: list[Item], namespace: str | None) -> bytes:
        held = documents(self._build.files.get(file, b""))
        found = []
        for item in items:
            written, data = self._build.written(item), self.restored(item)
            given = data["metadata"].get("namespace")
            if given != dig(written.data, "metadata", "namespace") and (
                given == namespace or is_cluster_scoped(data)
            ):
                data = {**data, "metadata": {k: v for k, v in data["metadata"].items() if k != "namespace"}}
            position = next((i for i, each in enumerate(held) if each is written), len(held))
            is_same = _is_equal(data, written.data) and set(markers(data)) <= set(
                MARKER.findall(written.text)
            )
            found.append((position, is_same, written.text if is_same else as_manifest(data)))
        found.sort()
        if [each[:2] for each in found] == [(position, True) for position in range(len(held))]:
            return self._build.files[file]
        return "---\n".join(text for _, _, text in found).encode()

    def _unhashed(self, node: Any) -> Any:
        if isinstance(node, dict):
            return {key: self._unhashed(value) for key, value in node.items()}
        if isinstance(node, list):
            return [self._unhashed(item) for item in node]
        return self._hashes.get(node, node) if isinstance(node, str) else node

    def _references(self, generated: Item, items: list[Item]) -> list[Object]:
        """Returns the fields of custom resources in which kustomize must go on writing the hashed name."""
        name = generated.data["metadata"]["name"]
        fields = {
            (item.data["kind"], "/".join(s.replace("/", "\\/") for s in path if isinstance(s, str)))
            for item in (items if generated.unhashed else ())
            if group_of(item.data) not in _KNOWN_TO_KUSTOMIZE
            for path, node in walk(item.data)
            if node == name
        }
        return [{"kind": kind, "path": path} for kind, path in sorted(fields)]


def kept(build: Build, items: list[Item]) -> Piece:
    """Returns the old kustomization with the files that it reads, cut down to these of its objects."""
    changed = cut(build, _others(build, items))
    return Piece("", reached({**build.files, **changed}, build.folder), entry=build.folder)


def whole(build: Build, items: list[Item]) -> Piece:
    """Returns the old kustomization as it is, under one that deletes all but these of its objects.

    It is for when nothing simpler gives the same objects.
    """
    patches = [{"target": target_of(identify(x.data)), "patch": DELETION} for x in _others(build, items)]
    if not patches:
        return Piece("", build.files, entry=build.folder)
    entry = as_manifest({**_HEADING, "resources": [f"../old/{build.folder}"], "patches": patches}).encode()
    files = {f"old/{path}": content for path, content in build.files.items()}
    return Piece("", {f"new/{NAMES[0]}": entry, **files}, entry="new")


def target_of(identity: Identity) -> Object:
    """Returns the patch target that selects just this object."""
    escaped = {key: re.sub(r"[^\w-]", r"\\\g<0>", text) for key, text in identity._asdict().items()}
    return Brief({key: text for key, text in escaped.items() if text})


def _others(build: Build, items: list[Item]) -> list[Item]:
    wanted = set(map(id, items))
    return [item for item in build.items if id(item) not in wanted]


def _is_equal(one: Any, other: Any) -> bool:
    return bool(one == other) and [isinstance(n, bool) for _, n in walk(one)] == [
        isinstance(n, bool) for _, n in walk(other)
    ]


def _free(names: list[str], pieces: list[Piece]) -> str:
    taken = {piece.name.lower() for piece in pieces}
    numbered = [f"{number}-{names[-1]}" for number in range(2, len(pieces) + 3)]
    return next(name for name in (*names, *numbered) if name.lower() not in taken)


def _generator(item: Item, namespace: str | None, references: list[Object]) -> FileTree:
    data, metadata = item.data, item.data["metadata"]
    is_secret = data["kind"] == "Secret"
    contents = {key: base64.b64decode(text) for key, text in (data.get("binaryData") or {}).items()}
    for key, text in (data.get("data") or {}).items():
        contents[key] = base64.b64decode(text) if is_secret else str(text).encode()
    files: FileTree = {}
    lists: dict[str, list[str]] = {"literals": [], "files": []}
    for key, content in contents.items():
        if (text := _literal(content)) is not None:
            lists["literals"].append(f"{key}={text}")
        else:
            path = f"{key}.txt" if key in (*NAMES, "names.yaml") or key.endswith(".j2") else key
            files[path] = content
            lists["files"].append(key if path == key else f"{key}={path}")
    options = {key: metadata.get(key) for key in ("labels", "annotations")}
    options |= {"disableNameSuffixHash": not item.unhashed, "immutable": data.get("immutable")}
    entry = {
        "name": item.unhashed or metadata["name"],
        "namespace": metadata.get("namespace") != namespace and metadata.get("namespace"),
        "type": data.get("type") != "Opaque" and data.get("type"),
        **lists,
        "options": {key: value for key, value in options.items() if value},
    }
    config: Object = {**_HEADING}
    config["secretGenerator" if is_secret else "configMapGenerator"] = [{k: v for k, v in entry.items() if v}]
    if references:
        names = {"nameReference": [{"kind": data["kind"], "version": "v1", "fieldSpecs": references}]}
        files["names.yaml"] = as_manifest(names).encode()
        config["configurations"] = ["names.yaml"]
    return {NAMES[0]: as_manifest(config).encode(), **files}


def _literal(content: bytes) -> str | None:
    """Returns a generator's value as a literal, or None if it belongs in a file.

    Short values are literals; so are those with a CR or a BOM, which `render` would take out of a file.
    """
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return None
    short, fragile = len(text) < 200 and "\n" not in text, "\r" in text or text.startswith("\ufeff")
    if is_encrypted_file(content) or not (short or fragile):
        return None
    return f"'{text}'" if text[:1] in ("'", '"') else text  # kustomize takes one pair of quotes off
