"""A rendered cluster."""

from __future__ import annotations

from dataclasses import dataclass

from stackgen.model.files import FileTree
from stackgen.model.layout import VERSION
from stackgen.model.plan import Object, Resource
from stackgen.model.tree import dig


@dataclass
class RenderedAddon:
    kustomization: Object
    made: list[Object]  # by stackgen: the source, and the HelmRelease or nested Kustomization
    applied: list[Resource]  # those and the manifests, after the Kustomization's patches and renames
    context: str = ""  # equal on clusters whose Flux settings give the same objects

    @property
    def version(self) -> str | None:
        return dig(self.kustomization, "metadata", "annotations", VERSION)  # type: ignore[no-any-return]


@dataclass
class RenderedCluster:
    sync: list[Object]
    addons: dict[str, RenderedAddon]
    files: FileTree
