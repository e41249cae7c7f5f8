"""A rendered cluster."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from stackgen.base.tree import dig
from stackgen.model.files import FileTree
from stackgen.model.flux_names import is_release, name_of
from stackgen.model.layout import DIGEST, VERSION
from stackgen.model.plan import Object, Resource

T = TypeVar("T")


@dataclass
class RenderedAddon:
    kustomization: Object
    made: list[Object]  # by stackgen: the source, and the HelmRelease or nested Kustomization
    applied: list[Resource]  # those and the manifests, after the Kustomization's patches and renames
    applier: Object  # the Kustomization that applies the manifests
    files: FileTree = field(default_factory=dict)  # by their path in the cluster's folder
    versions: dict[str, str | None] = field(default_factory=dict)  # of its `charts`, in their order
    text: str | None = None  # of the Kustomization, if the cache has it
    likeness: Hashable = None  # equal among clusters whose addon differs only in its values and its path

    def derive(self, key: Hashable, compute: Callable[[RenderedAddon], T]) -> T:
        """Return `compute(self)`, from the cache if clusters share the addon.

        The result must be maps, lists and text that depend only on `key` and the objects, less their values.
        """
        return compute(self)

    @property
    def name(self) -> tuple[str, str]:
        """Returns the namespace and name of the Kustomization."""
        return name_of(self.kustomization)

    @property
    def digest(self) -> str:
        return dig(self.kustomization["spec"], "commonMetadata", "annotations", DIGEST) or ""

    @property
    def releases(self) -> list[Object]:
        """Returns the HelmReleases that stackgen made, in the order of `AddonPlan.releases`."""
        return [data for data in self.made if is_release(data)]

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
    namespaces: tuple[str, ...] = ()  # those that the root makes

    @property
    def own(self) -> list[Object]:
        """Returns the Flux objects that are no addon's."""
        return [*self.sync, *filter(None, (self.link, self.spokes))]
