"""What an addon puts into a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from stackgen.base.tree import Step, dig
from stackgen.compiler.manifests.kinds import is_cluster_scoped
from stackgen.deep.content.images import operand_images
from stackgen.model.kubernetes_apis import served_kinds
from stackgen.model.mirrors import find_images
from stackgen.model.plan import Identity, Object, identify

if TYPE_CHECKING:
    from stackgen.deep.content.chart import Chart

Kind = tuple[str, str]
"""An API group and a kind."""


class Item(NamedTuple):
    """An object. Equal objects share their `data`, so nothing may change it."""

    data: Object
    via: str = "manifests"  # or chart, crds (a chart's folder of that name), source
    owner: str = ""  # the HelmRelease or nested Kustomization
    namespace: str = ""  # for an object that names none
    remote: bool = False  # applied to another cluster

    @property
    def kind(self) -> Kind:
        return self.data["apiVersion"].rpartition("/")[0], self.data["kind"]

    @property
    def by_helm(self) -> bool:
        return self.via in ("chart", "crds")

    @property
    def is_hook(self) -> bool:
        return self.via == "chart" and is_hook(self.data)

    def identity(self, cluster_scoped: Iterable[Kind] = ()) -> Identity:
        """Returns the object's identity, with the namespace that it ends up in."""
        found = identify(self.data)
        if is_cluster_scoped(self.data) or self.kind in cluster_scoped:
            return found._replace(namespace="")
        return found._replace(namespace=found.namespace or self.namespace)


class Remark(NamedTuple):
    """A problem, before it has a place in one cluster's inputs."""

    message: str
    hint: str = ""
    at: tuple[Step, ...] = ()  # in the addon's settings
    warning: bool = False
    gap: bool = False  # something that was not looked into
    patch: Object | None = None  # the one that matched nothing
    about: Identity | None = None  # the HelmRelease, nested Kustomization or manifest
    field: tuple[Step, ...] = ()  # in that manifest


def gap(message: str, hint: str = "", at: tuple[Step, ...] = ()) -> Remark:
    """Returns a warning that something was not looked into."""
    return Remark(message, hint, at, warning=True, gap=True)


class Unseen(Enum):
    """Why what a chart, a source or the manifests hold is not known."""

    OPAQUE = auto()  # it is beyond what stackgen looks into
    BROKEN = auto()
    UNFETCHED = auto()


class ChartUse(NamedTuple):
    name: str
    version: str
    url: str  # empty for a chart in the output


class Package(NamedTuple):
    """A chart as Flux would hand it to Helm."""

    chart: Chart
    metadata: bytes  # its Chart.yaml, with the version that Flux gives it
    values_files: tuple[bytes, ...]  # that take the place of its defaults


@dataclass(eq=False)
class Contents:
    """The objects and charts inside one addon, shared by the clusters on which it has the same input."""

    items: list[Item] = field(default_factory=list)
    charts: list[ChartUse] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    source_images: dict[str, dict[str, Object]] = field(default_factory=dict)  # as in the lock
    owners: dict[str, Object] = field(default_factory=dict)  # the HelmReleases and nested Kustomizations
    packages: dict[str, Package] = field(default_factory=dict)  # by owner
    chart_names: dict[str, str] = field(default_factory=dict)  # by owner
    unseen: dict[str, tuple[Unseen, str]] = field(default_factory=dict)  # by owner, with what was said
    lacks_variables: bool = False  # some of postBuild's come from objects that no addon holds
    forces: bool = False  # the addon's Kustomization has `force`
    tells_upgrades: bool = False  # a chart may render otherwise on an upgrade than on an install
    is_random: bool = False  # or on each run

    @property
    def whole(self) -> bool:
        """Tells whether `items` has the objects of every chart and source."""
        return not self.unseen

    @cached_property
    def namespaces(self) -> frozenset[tuple[str, str]]:
        """Returns the Namespaces that it makes, each with its owner."""
        return frozenset((x.identity().name, x.owner) for x in self.items if x.kind == ("", "Namespace"))

    @cached_property
    def crds(self) -> list[Item]:
        return [item for item in self.items if is_crd(item.data) and not item.remote]

    @cached_property
    def apis(self) -> frozenset[str]:
        """Returns what the addon's CRDs add to Helm's `.Capabilities.APIVersions`."""
        return frozenset(api for item in self.crds for api in served_apis(item.data))

    @cached_property
    def images(self) -> frozenset[str]:
        objects = [item.data for item in self.items]
        return frozenset((*find_images(objects), *operand_images(objects)))


Cluster = Mapping[str, Contents]
"""The contents of one cluster's addons, by addon."""


def maps(node: Any) -> list[Object]:
    """Returns the maps in a list, or none if it is not a list. Upstream's objects may have any shape."""
    return [item for item in node if isinstance(item, dict)] if isinstance(node, list) else []


def texts(node: Any) -> list[str]:
    """Returns a list's items as text, or none if it is not a list."""
    return [str(item) for item in node] if isinstance(node, list) else []


def is_hook(data: Object) -> bool:
    return bool(dig(data, "metadata", "annotations", "helm.sh/hook"))


def is_crd(data: Object) -> bool:
    return bool(
        data["kind"] == "CustomResourceDefinition" and data["apiVersion"].startswith("apiextensions.")
    )


def defined_kind(crd: Object) -> Kind:
    return str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind"))


def served_apis(crd: Object) -> Iterator[str]:
    """Yields `group/version` and `group/version/kind` for each version that a CRD serves."""
    for api_version, kind in served_kinds(crd):
        yield from (api_version, f"{api_version}/{kind}")


def cluster_scoped_kinds(cluster: Cluster) -> set[Kind]:
    crds = (item.data for contents in cluster.values() for item in contents.crds)
    return {defined_kind(crd) for crd in crds if dig(crd, "spec", "scope") == "Cluster"}
