"""A cluster with every layer merged and every expression evaluated."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from stackgen.base.errors import Mark
from stackgen.base.tree import Map, Step, locate
from stackgen.model.files import FileTree
from stackgen.model.fleet import Cluster, Repository, StackRef
from stackgen.model.flux_versions import FluxVersion
from stackgen.model.inputs.addon import Addon, Source
from stackgen.model.mirrors import Mirrors

T = TypeVar("T")

Object = dict[str, Any]
"""A Kubernetes object."""

Override = Callable[[str, Object], Object]
"""Merges users' partial object of the given key (`helmRelease`, …) into an object."""


class Identity(NamedTuple):
    """What makes two objects the same object. Cluster-scoped ones have no namespace."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def identify(data: Object) -> Identity:
    metadata = data["metadata"]
    group = data["apiVersion"].rpartition("/")[0]
    return Identity(group, data["kind"], str(metadata.get("namespace") or ""), str(metadata["name"]))


@dataclass(frozen=True)
class Resource:
    """An object among an addon's manifests, as kustomize will build it."""

    data: Object
    mark: Mark | None
    former: tuple[Identity, ...] = ()  # by which kustomize still finds it, the first one first
    patched: bool = False
    made: bool = False  # by stackgen
    generated: bool = False  # its name gets a hash of its content


@dataclass
class Bundle:
    """An addon's manifests: the files to write, and what they hold."""

    files: FileTree = field(default_factory=dict)
    resources: list[str] = field(default_factory=list)
    components: list[str] = field(default_factory=list)
    objects: list[Resource] = field(default_factory=list)
    encrypted: bool = False
    templated: bool = False
    needs_namespace: bool = False  # some object takes the addon's
    complete: bool = True  # false if kustomize may make other objects than these
    patterns: list[tuple[str, Mark | None]] = field(default_factory=list)  # in replacements' selectors
    subject_patches: list[Object] | None = None  # None if subjects that name no namespace take the addon's


@dataclass(frozen=True)
class LocalChart:
    name: str
    version: str  # ends in the digest
    digest: str
    files: FileTree


@dataclass(eq=False, kw_only=True)
class AddonPlan:
    name: str
    stack: str | None  # one that the cluster chose
    home: str | None = None  # that stack, or its base that defines the addon
    former_name: str | None = None
    mark: Mark
    spec: Addon
    settings: Map  # `spec` with positions
    namespace: str | None
    values: Any
    defaults: Override
    override: Override
    bundle: Bundle | None = None
    vendored: Source | None = None  # the `source` that became manifests
    local_chart: LocalChart | None = None
    remote_patches: list[Object] = field(default_factory=list)  # for what the chart or source holds
    patches: list[Object] = field(default_factory=list)
    remote_images: list[dict[str, str]] = field(default_factory=list)  # mirrored, as kustomize takes them
    images: list[dict[str, str]] = field(default_factory=list)
    source_images: dict[str, Any] = field(default_factory=dict)  # as in the lock
    remote_workload_patches: list[Object] = field(default_factory=list)  # these go on after all overrides
    workload_patches: list[Object] = field(default_factory=list)
    depends_on: tuple[str, ...] = ()  # the addons that `dependsOn` names here
    after: tuple[str, ...] = ()
    waits_for: tuple[str, ...] = ()  # direct and indirect
    waits_on_hub: tuple[AddonPlan, ...] = ()  # likewise, the management addons
    instance_of: str | None = None  # the addon whose `each` made it
    serves: str | None = None  # the release that a management addon is there for
    charts: dict[str, AddonPlan] = field(default_factory=dict)  # a plan for each entry of `charts` that is on
    part_of: str | None = None  # for such a plan: the addon
    owner_flux_name: str | None = None  # and that addon's `flux_name`
    charts_off: dict[str, list[str]] = field(default_factory=dict)  # as `ClusterPlan.switched_off`
    chart_switches: dict[str, list[str]] = field(default_factory=dict)  # as `ClusterPlan.switches`

    # One map for the clusters on which only the values differ. The addon cache keeps its entries there.
    shared: dict[Hashable, Any] | None = None

    @property
    def flux_name(self) -> str:
        """Returns the name that its Flux objects and its release are called after."""
        return self.former_name or self.name

    @property
    def has_manifests(self) -> bool:
        return bool(self.bundle and (self.bundle.resources or self.bundle.components))

    @property
    def releases(self) -> list[AddonPlan]:
        """Returns the plans that each make a HelmRelease: the addon, or the entries of its `charts`."""
        return [self] if self.spec.chart else list(self.charts.values())

    @property
    def has_flux_objects(self) -> bool:
        """Tells whether stackgen makes a release or a source for it, beside any manifests."""
        return bool(self.spec.chart or self.spec.source or self.charts)

    @property
    def owner(self) -> str:
        """Returns the name of the addon, also in the plan of one of its `charts`."""
        return self.part_of or self.name

    def at(self, *path: Step) -> Mark:
        return (locate(self.settings, *path) if path and path[0] in self.settings else None) or self.mark


@dataclass(frozen=True)
class Spoke:
    """How a hub's Flux reaches a cluster."""

    name: str  # what the names of its objects start with
    hub: str
    namespace: str  # of the kubeconfig Secret, and so of its objects
    secret: str
    key: str | None
    shard: str | None
    account: str | None  # on the spoke, for the objects that name no other


@dataclass(eq=False, kw_only=True)
class ClusterPlan:
    """One cluster's addons and settings. For a spoke, the Flux settings are those of its hub."""

    cluster: Cluster
    repository: Repository
    flux_version: FluxVersion
    flux_namespace: str
    decryption_secret: str | None
    mirrors: Mirrors
    root_override: Override
    addons: dict[str, AddonPlan]  # dependencies first
    stacks: dict[str, StackRef]  # with the version that a channel stands for
    switched_off: dict[str, list[str]]  # absent addons, and the layers whose `enabled: false` did it
    protected: set[str]  # the absent addons that have `protect`
    switches: dict[str, list[str]]  # by addon, every layer that has `enabled: false`, applying or not
    waiting: dict[str, str] = field(default_factory=dict)  # the addons that are held back, and for what
    outlined: set[str] = field(
        default_factory=set
    )  # those without their content, if only some were asked for
    bases: dict[str, frozenset[str]] = field(default_factory=dict)  # what each stack extends
    read_alone: set[str] = field(default_factory=set)  # files read for it, with nothing kept for others
    lockdown: bool = False
    account: str | None = None  # for the objects that name no other
    spoke: Spoke | None = None
    uses: list[str] = field(default_factory=list)  # on a spoke: the releases that have management addons
    serves: list[str] = field(default_factory=list)  # on a hub: those of all its spokes
    spoke_namespaces: list[str] | None = None  # on a hub
