"""The files of an operator bundle, parsed and checked."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.compiler.resolve.olm.node import Node
from stackgen.model.files import Files
from stackgen.yamlio.read import Dialect, read_documents
from stackgen.yamlio.text import decode

_PACKAGE = "operators.operatorframework.io.bundle.package.v1"
_MEDIA_TYPE = "operators.operatorframework.io.bundle.mediatype.v1"
_LAYOUT = "name the folder that holds the bundle's manifests/ and metadata/"


@dataclass(frozen=True)
class Manifest:
    """An object in `manifests/`."""

    kind: str
    name: str
    node: Node


@dataclass(frozen=True)
class OperatorBundle:
    csv: Manifest | None  # the ClusterServiceVersion; its absence has been reported
    manifests: list[Manifest]  # all the others
    properties: Node | None
    dependencies: Node | None
    complete: bool  # false if some manifest could not be read, so that it may only seem to be missing


def read_bundle(files: Files, folder: str, problems: Problems) -> OperatorBundle:
    def inside(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path))

    if not files.is_folder(inside("manifests")):
        raise InputError(f"'{folder}' is not an operator bundle: it has no manifests/", hint=_LAYOUT)
    before = len(problems)
    manifests = list(_manifests(files, inside("manifests"), problems))
    complete = len(problems) == before

    annotations = inside("metadata/annotations.yaml")
    if root := _metadata(files, annotations, problems):
        _check_annotations(root.get("annotations"))
    elif not files.is_file(annotations):
        problems.error("the bundle has no metadata/annotations.yaml", Mark(annotations), _LAYOUT)

    csvs = [manifest for manifest in manifests if manifest.kind == "ClusterServiceVersion"]
    if not csvs and complete:
        hint = "for plain manifests, leave 'format' out"
        problems.error("the bundle's manifests/ has no ClusterServiceVersion", Mark(annotations), hint)
    for extra in csvs[1:]:
        hint = f"the first is at {csvs[0].node.mark}; keep one release in a bundle"
        extra.node.refuse("the bundle has more than one ClusterServiceVersion", hint)
    return OperatorBundle(
        csv=csvs[0] if csvs else None,
        manifests=[manifest for manifest in manifests if manifest.kind != "ClusterServiceVersion"],
        properties=_metadata(files, inside("metadata/properties.yaml"), problems),
        dependencies=_metadata(files, inside("metadata/dependencies.yaml"), problems),
        complete=complete,
    )


def _check_annotations(annotations: Node) -> None:
    package, media_type = annotations.get(_PACKAGE), annotations.get(_MEDIA_TYPE)
    if not package.text():
        package.refuse("the bundle's package name is empty", f"set the annotation '{_PACKAGE}'")
    if media_type.text() not in ("", "registry+v1"):
        hint = "only registry+v1 is converted; for plain manifests, leave 'format' out"
        media_type.refuse(f"the bundle's media type is '{media_type.text()}'", hint)


def _metadata(files: Files, path: str, problems: Problems) -> Node | None:
    """Returns a file's first document, or None if the file is absent or broken."""
    before = len(problems)
    if not files.is_file(path):
        return None
    documents = _documents(files, path, problems)
    if len(problems) > before:
        return None
    return documents[0] if documents else Node(None, Mark(path), problems)


def _documents(files: Files, path: str, problems: Problems) -> list[Node]:
    try:
        documents = read_documents(decode(files.read(path), path), path, Dialect.MANIFEST)
    except InputError as error:
        problems.add(error.at(Mark(path)).problems)
        return []
    problems.add(problem for document in documents for problem in document.problems)
    return [Node(document.data, document.mark, problems) for document in documents if not document.broken]


def _manifests(files: Files, folder: str, problems: Problems) -> Iterator[Manifest]:
    for name in files.names(folder):
        path = f"{folder}/{name}"
        if name.startswith("."):
            continue
        if files.is_folder(path):
            problems.error("a bundle's manifests/ can't hold folders", Mark(path), "move the files up")
            continue
        for document in _documents(files, path, problems):
            yield from _objects(document)


def _objects(node: Node) -> Iterator[Manifest]:
    kind = node.need("kind").text()
    if kind.endswith("List") and "items" in node.map():
        for item in node.get("items").items():
            yield from _objects(replace(item, path=()))
    elif kind:
        name = node.get("metadata").need("name").text()
        # Nothing reads the apiVersion of a ClusterServiceVersion.
        if (kind == "ClusterServiceVersion" or node.need("apiVersion").text()) and name:
            yield Manifest(kind, name, node)
