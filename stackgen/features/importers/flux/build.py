"""Build one Flux Kustomization's folder, and keep where each object came from."""

from __future__ import annotations

import posixpath
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import cast

from stackgen.base.errors import Mark
from stackgen.base.tree import dig
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.secrets import is_encrypted_file
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import texts
from stackgen.deep.content.kustomization import RemoteBaseError, as_flux_writes
from stackgen.model.files import FileTree, TreeFiles, inner_path
from stackgen.model.plan import Object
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

    @property
    def encrypted(self) -> FileTree:
        return {path: content for path, content in self.files.items() if is_encrypted_file(content)}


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
    """Builds what the Flux Kustomization with this `spec` applies.

    It raises RemoteBaseError before kustomize could fetch anything.

    kustomize is given only the files that were found here first, so it has nothing to look for elsewhere.
    """
    folder = inner_path(spec.get("path")) or "."
    own = _NoTemplates(TreeFiles(cast(FileTree, files)))
    if kustomize.find_kustomization(own, folder):
        kustomize.read_kustomization(own, folder, None)  # a broken one must not pass for an empty one
    path, config = as_flux_writes(overlaid(files, own.tree), folder, spec)
    if config.get("resources") == [] and len(config) == 3:
        return Build([], folder, {}, False)
    files = overlaid(files, {path: emit(config).encode()})
    collector = _NoTemplates(TreeFiles(files))
    kustomize.build(collector, folder, None, [])
    if collector.remote:
        raise RemoteBaseError("a plugin's configuration")
    used = {name: files[name] for name in collector.tree}
    asked = texts(config.get("buildMetadata"))
    traced = emit({**config, "buildMetadata": sorted({*asked, "originAnnotations"})}).encode()
    objects = run({**used, path: traced}, folder)
    items = [_traced(data, folder, keep="originAnnotations" in asked) for data in objects]
    return Build(items, folder, used, bool(collector.plaintext))


def _traced(data: Object, folder: str, keep: bool) -> Item:
    annotations = dict(dig(data, "metadata", "annotations") or {})
    origin = read_map(str(annotations.pop(_ORIGIN, "")).encode())
    file = origin.get("path") or origin.get("configuredIn")
    if not keep:
        metadata = {key: value for key, value in data["metadata"].items() if key != "annotations"}
        data = {**data, "metadata": {**metadata, **({"annotations": annotations} if annotations else {})}}
    place = posixpath.normpath(posixpath.join(folder, str(file))) if file else None
    return Item(data, place, generated=dig(origin, "configuredBy", "kind") in _GENERATORS)
