"""Build one Flux Kustomization's folder, and keep where each object came from."""

from __future__ import annotations

import posixpath
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dig
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.patching import selects
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import texts
from stackgen.deep.content.kustomization import RemoteBaseError, as_flux_writes
from stackgen.features.importers.flux.layout import Patch, Tree
from stackgen.features.importers.flux.notes import Document, documents, with_notes
from stackgen.features.importers.flux.remote import StandIns, is_stand_in, kind_and_name
from stackgen.features.importers.flux.text import as_manifest
from stackgen.model.files import FileTree, TreeFiles, inner_path
from stackgen.model.plan import Object, Resource, identify
from stackgen.yamlio.emit import emit

Kustomize = Callable[[FileTree, str], list[Object]]
"""A function that runs `kustomize build` on a folder of these files, or raises an InputError."""

_ORIGIN = "config.kubernetes.io/origin"
_GENERATORS = ("ConfigMapGenerator", "SecretGenerator")
_HASH = re.compile(r"(.+)-[bcdfghkmt2456789]{10}")


@dataclass(frozen=True)
class Item:
    """An object that kustomize built, and the file that it came from."""

    data: Object
    file: str | None  # the manifest, or the kustomization that generated it
    generated: bool = False

    @property
    def unhashed(self) -> str | None:
        """Returns the generator's name if kustomize added a hash to it, or else None."""
        found = _HASH.fullmatch(self.data["metadata"]["name"]) if self.generated else None
        return found[1] if found else None


@dataclass(frozen=True)
class Build:
    items: list[Item]
    folder: str
    files: FileTree  # all that kustomize read, with the folder's kustomization as Flux writes it
    plaintext: bool  # some Secret is not encrypted
    remote: dict[str, list[Object]] = field(default_factory=dict)  # by URL: what is done to each remote base

    @property
    def encrypted(self) -> FileTree:
        return {path: content for path, content in self.files.items() if is_encrypted_file(content)}

    @cached_property
    def patches(self) -> list[tuple[str, Patch]]:
        """Every patch with its kustomization's folder, in the order in which they are applied."""
        tree = Tree(self.files)
        return [(folder, patch) for folder in tree.folders(self.folder) for patch in tree.patches(folder)]

    def written(self, item: Item) -> Document:
        """Returns the document that an object most likely came from."""
        found = [] if item.generated else documents(self.files.get(item.file or "", b""))
        name, namespace = identify(item.data).name, identify(item.data).namespace

        def likeness(document: Document) -> tuple[bool, bool, int]:
            own = str(dig(document.data, "metadata", "name"))
            return (
                own == name,
                dig(document.data, "metadata", "namespace") == namespace,
                len(own) * (own in name),
            )

        alike = [each for each in found if dig(each.data, "kind") == item.data["kind"]]
        return max(alike, key=likeness, default=Document("", None))

    def selects(self, target: Object, item: Item) -> bool:
        """Tells whether a patch's target selects an object, by its old or its present name."""
        written = self.written(item).data
        former = (identify(written),) if dig(written, "metadata", "name") else ()
        with suppress(InputError):
            return selects(target, Resource(item.data, None, former), None)
        return False

    def sources(self, item: Item) -> list[Document]:
        """Returns an object's own document, and then the patches that are for it by name."""
        own = self.written(item)
        names = {kind_and_name(own.data), kind_and_name(item.data)}
        return [
            own,
            *(
                each
                for _, patch in self.patches
                for each in patch.documents
                if isinstance(each.data, dict)
                and (
                    dig(patch.target, "name") and self.selects(patch.target, item)
                    if patch.target
                    else kind_and_name(each.data) in names
                )
            ),
        ]


class _NoTemplates(Collector):
    """A Collector that gives `.j2` no meaning, since Flux knows no templates."""

    def exists(self, path: str) -> bool:
        return self.files.is_file(path)

    def _read(self, path: str, mark: Mark | None) -> tuple[str, bytes]:
        return (path, self.files.read(path)) if self.exists(path) else super()._read(path, mark)


def overlaid(files: Mapping[str, bytes], changed: FileTree) -> FileTree:
    """Returns a view of `files` with `changed` on top, which reads a file only when it is asked for."""
    return cast(FileTree, ChainMap(changed, cast(FileTree, files)))


def build(files: Mapping[str, bytes], spec: Object, run: Kustomize) -> Build:
    """Builds what the Flux Kustomization with this `spec` applies, apart from its remote bases.

    kustomize is given only the files that were found here first, so it has nothing to look for elsewhere.
    RemoteBaseError is raised for anything else that it would fetch.
    """
    folder, local = inner_path(spec.get("path")) or ".", StandIns(files)
    own = _NoTemplates(TreeFiles(cast(FileTree, local)))
    if kustomize.find_kustomization(own, folder):
        kustomize.read_kustomization(own, folder, None)  # a broken one must not pass for an empty one
    path, config = as_flux_writes(overlaid(local, own.tree), folder, spec)
    if config.get("resources") == [] and len(config) == 3:
        return Build([], folder, {}, False)
    files = overlaid(local, {path: emit(config).encode()})
    collector = _NoTemplates(TreeFiles(files))
    resources = kustomize.build(collector, folder, None, [])
    if collector.remote:
        raise RemoteBaseError("a plugin's configuration")
    remote = {}
    if any(map(is_stand_in, collector.tree)):
        tree = Tree(files)
        listed = (file for each in tree.folders(folder) for _, _, file in tree.entries(each))
        names = {kind_and_name(each.data) for file in listed for each in tree.documents(file)}
        remote = local.follow(tree, folder, names | {kind_and_name(each.data) for each in resources})
    used = {name: files[name] for name in collector.tree}
    asked = texts(config.get("buildMetadata"))
    traced = emit({**config, "buildMetadata": sorted({*asked, "originAnnotations"})}).encode()
    objects = run({**used, path: traced}, folder)
    items = [_traced(data, folder, keep="originAnnotations" in asked) for data in objects]
    used[path] = _as_written(config, local.get(path, b""))
    used = {name: local.restored(content) for name, content in used.items() if not is_stand_in(name)}
    items = [item for item in items if not is_stand_in(item.file)]
    return Build(items, folder, used, bool(collector.plaintext), remote)


def reached(files: FileTree, folder: str) -> FileTree:
    """Returns those of the files that the kustomization in `folder` reads."""
    collector = _NoTemplates(TreeFiles(files))
    kustomize.build(collector, folder, None, [])
    return {name: files[name] for name in collector.tree}


def _as_written(config: Object, own: bytes) -> bytes:
    """Returns a kustomization's own text, or else `config` with the comments of that."""
    found = documents(own)[:1]
    if (
        found
        and {**config, **found[0].data} == config
        and config.keys() - found[0].data <= {"apiVersion", "kind"}
    ):
        return own
    return as_manifest(with_notes(config, found)).encode()


def _traced(data: Object, folder: str, keep: bool) -> Item:
    annotations = dict(dig(data, "metadata", "annotations") or {})
    origin = read_map(str(annotations.pop(_ORIGIN, "")).encode())
    file = origin.get("path") or origin.get("configuredIn")
    if not keep:
        metadata = {key: value for key, value in data["metadata"].items() if key != "annotations"}
        data = {**data, "metadata": {**metadata, **({"annotations": annotations} if annotations else {})}}
    place = posixpath.normpath(posixpath.join(folder, str(file))) if file else None
    return Item(data, place, generated=dig(origin, "configuredBy", "kind") in _GENERATORS)
