"""A rendered cluster."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from stackgen.base.tree import dig
from stackgen.model.files import FileTree
from stackgen.model.layout import VERSION
from stackgen.model.plan import AddonPlan, Object, Resource

T = TypeVar("T")


@dataclass
class RenderedAddon:
    kustomization: Object
    made: list[Object]  # by stackgen: the source, and the HelmRelease or nested Kustomization
    applied: list[Resource]  # those and the manifests, after the Kustomization's patches and renames
    context: str | None = None  # equal on clusters whose Flux settings give the same objects
    applier: Object | None = None  # the Kustomization that applies the manifests
    # On a spoke: plain data from the objects, worked out once for all spokes with a blank for the name.
    shared: Callable[[Hashable, Callable[[RenderedAddon], Any]], Any] | None = None

    def once(self, plan: AddonPlan, key: Hashable, compute: Callable[[], T]) -> T:
        """A result that depends on the objects, but not on their values or on the cluster's name."""
        return compute() if self.context is None else plan.once((key, self.context), compute)

    @property
    def version(self) -> str | None:
        return dig(self.kustomization, "metadata", "annotations", VERSION)  # type: ignore[no-any-return]


@dataclass
class RenderedCluster:
    sync: list[Object]
    addons: dict[str, RenderedAddon]
    files: FileTree
    link: Object | None = None  # on a spoke
    spokes: Object | None = None  # on a hub

    @property
    def own(self) -> list[Object]:
        """The Flux objects that are no addon's."""
        return [*self.sync, *filter(None, (self.link, self.spokes))]
