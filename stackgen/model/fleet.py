"""The loaded inputs."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from stackgen.base.errors import Mark, Problem
from stackgen.base.selector import Selector
from stackgen.base.tree import ABSENT, Dynamic, Map, Template
from stackgen.model.files import Files
from stackgen.model.inputs.delivery import Oci
from stackgen.model.inputs.documents import Catalog
from stackgen.model.inputs.fields import to_flag
from stackgen.model.inputs.removals import Consent
from stackgen.model.inputs.rollout import RolloutSettings, RolloutState
from stackgen.model.layout import folder_of
from stackgen.model.lock import Lock

WORKING_COPY = "working-copy"  # in `prepare`, in the place of a release


class ValuesFile(Dynamic):
    """A values file that differs by cluster: its path holds an expression, or it is a template."""

    __slots__ = ("mark", "path")

    def __init__(self, path: str | Template, mark: Mark | None) -> None:
        self.path = path
        self.mark = mark


@dataclass(frozen=True)
class StackRef:
    """An entry of `stacks`. One from a list `inherits` the version or channel of the entry below."""

    version: str | None = None
    channel: str | None = None
    inherits: bool = field(default=False, compare=False)
    mark: Mark | None = field(default=None, compare=False)


@dataclass(eq=False, kw_only=True)
class AddonLayer:
    """What one layer says about one addon."""

    mark: Mark
    settings: Map  # every key but those below
    files: Any = ()  # the trees or ValuesFiles of `valuesFiles`; UNSET drops those of lower layers
    values: Any = ABSENT
    flux: Any = ABSENT
    charts: dict[str, AddonLayer] = field(default_factory=dict)
    defines: bool = False
    switches_off: bool = False  # by a literal `enabled: false`
    broken: bool = False  # the layer's problems say why
    removes: bool = False  # the whole addon is `!unset`


@dataclass(eq=False)
class Layer:
    """What one stack, group or cluster, or `stackgen.yaml`, sets."""

    kind: str  # stack, fleet, group or cluster
    name: str
    mark: Mark
    _: KW_ONLY
    vars: Any = ABSENT
    flux: Any = ABSENT
    floating: Any = ABSENT
    mirrors: Any = ABSENT
    workloads: Any = ABSENT
    rehearsal: Any = None
    stacks: Any = ABSENT  # StackRef or UNSET by name, or UNSET for all
    addons: dict[str, AddonLayer] = field(default_factory=dict)
    vars_read_addon: bool = False
    problems: list[Problem] = field(default_factory=list)

    @property
    def title(self) -> str:
        """Returns the layer's name in messages, such as `group prod`."""
        return "stackgen.yaml" if self.kind == "fleet" else f"{self.kind} {self.name}"


@dataclass(eq=False, kw_only=True)
class Stack:
    """A stack's working copy, or one of its releases."""

    layer: Layer
    document: Map
    description: str = ""
    kubernetes: str | None = None
    version: str | None = None  # None for the working copy
    lock: Lock = field(default_factory=Lock)
    release: str | None = None  # the folder of the release that it is, or that froze it as a base
    bases: tuple[Stack, ...] = ()  # all that it extends, directly or not, lowest first

    @property
    def lineage(self) -> tuple[Stack, ...]:
        """Returns the bases, and then the stack itself."""
        return (*self.bases, self)

    @property
    def released_together(self) -> list[Stack]:
        """Returns the lineage without the bases that are releases of their own."""
        return [each for each in self.lineage if each.release == self.release]

    def holds(self, path: str) -> bool:
        """Tells whether a file is in the working copy of the stack, or of one of its bases."""
        return any(path.startswith(f"stacks/{each.name}/") for each in self.released_together)

    @property
    def addons(self) -> dict[str, AddonLayer]:
        """Returns the addons of the stack and its bases, as the lowest of them gives each."""
        found: dict[str, AddonLayer] = {}
        for name, addon in (pair for each in self.lineage for pair in each.layer.addons.items()):
            if addon.removes and name in found:
                del found[name]
            else:
                found.setdefault(name, addon)
        return found

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def title(self) -> str:
        """Returns the stack's name in messages, such as `base/1.4.0` for a release."""
        return f"{self.name}/{self.version}" if self.version else self.name

    @property
    def id(self) -> str:
        """Returns the title in a form that fits the names of objects that exist once for each release."""
        return re.sub("[^a-z0-9]+", "-", self.title.lower())


@dataclass(eq=False)
class Group:
    layer: Layer
    selector: Selector
    priority: int
    provides: tuple[str, ...] = ()
    document: Map = field(default_factory=Map)


@dataclass(eq=False, kw_only=True)
class Cluster:
    layer: Layer
    document: Map
    labels: dict[str, str]
    kubernetes: str | None = None
    provides: tuple[str, ...] = ()  # with what its groups provide
    provided_by: dict[str, str] = field(default_factory=dict)  # for those, the group's title
    context: str = ""
    hub: str | None = None

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def folder(self) -> str:
        """Returns the cluster's folder in the output."""
        return folder_of(self.name, self.hub)

    @property
    def retired(self) -> bool:
        return to_flag(self.document.get("retired")) is True

    @property
    def facts(self) -> dict[str, Any]:
        return self.document.get("facts") or {}


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The git repository, branch and path that Flux pulls the output from."""

    url: str
    branch: str
    secret_ref: str | None
    path: str
    mark: Mark | None = None
    branch_per_cluster: bool = False  # also with `oci`, whose artifacts are made from those branches
    oci: Oci | None = None


@dataclass(eq=False)
class Hub:
    """A cluster whose Flux drives other clusters, its spokes."""

    cluster: Cluster
    spokes: dict[str, Cluster]  # all of them, be they unselected or retired


class EmptyWave(NamedTuple):
    """A wave whose selector matches no cluster of the fleet."""

    stack: str | None  # whose own waves it is among; None for those of `rollout.waves`
    name: str
    selector: str
    mark: Mark | None


class TenantAccount(NamedTuple):
    """A policy's demand that the tenant's own addons name a service account."""

    folder: str
    mark: Mark
    default: Map | None  # the addon's settings that name it


@dataclass(eq=False, kw_only=True)
class Fleet:
    """Everything that was loaded from the inputs."""

    files: Files
    layer: Layer
    repository: Repository
    output: str
    defaults: Any
    stacks: dict[str, Stack]
    groups: list[Group]  # by priority, then name
    clusters: dict[str, Cluster]  # the selected ones, by name
    cluster_names: frozenset[str]  # all that were read
    switches: dict[str, list[str]]  # by addon, the fleet and the groups that say `enabled: false`
    lock: Lock
    releases: dict[str, dict[str, Stack]]  # by stack and version, oldest first
    states: dict[str, RolloutState]
    rollout: RolloutSettings
    catalogs: dict[str, Catalog]
    guarded_kinds: tuple[str, ...] = ()
    deep: bool = False
    retired: dict[str, Cluster]
    hubs: dict[str, Hub] = field(default_factory=dict)  # those that are selected, or have a selected spoke
    narrowed: bool = False  # so `clusters` may not be all
    governed: bool = False  # by policies
    tenant_of: Callable[[str], str | None] = lambda _: None  # gives the governed folder that a file is in
    difference: Callable[[Stack, Stack], str | None]  # gives a file in which two copies of a stack differ
    accounts: dict[str, TenantAccount] = field(default_factory=dict)  # by governed folder
    consents: list[Consent] = field(default_factory=list)
    empty_waves: list[EmptyWave] = field(default_factory=list)
    # By cluster and stack, a copy to try in place of the one that the cluster chose.
    substitutes: dict[tuple[str, str], Stack] = field(default_factory=dict)
    # Only a lenient load gets past these two.
    spoilt: list[Problem] = field(default_factory=list)  # why no cluster can be rendered
    unreadable_states: dict[str, list[Problem]] = field(default_factory=dict)  # by stack

    @property
    def all_stacks(self) -> list[Stack]:
        """Returns the working copies, and then each stack's releases, newest first."""
        return [
            *self.stacks.values(),
            *(s for versions in self.releases.values() for s in reversed(versions.values())),
        ]

    @property
    def shared_layers(self) -> list[Layer]:
        """Returns every layer that is not a single cluster's."""
        stacks = (each.layer for stack in self.all_stacks for each in stack.lineage)
        return [self.layer, *dict.fromkeys(stacks), *(g.layer for g in self.groups)]
