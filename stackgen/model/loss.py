"""What a change takes from a cluster, as data. `output.guard.wording` makes the sentences."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import Literal, NamedTuple

from stackgen.model.inputs.removals import Consent


class Change(Enum):
    """What differs between the old output and the new."""

    ADDON_GONE = auto()
    SWITCHED_OFF = auto()
    PROTECTED_SWITCHED_OFF = auto()
    SWITCHED_OFF_BEFORE_PROTECTED = auto()
    OLDER_SWITCH = auto()
    RELEASE_UNUSED = auto()
    WAITS_FOR_FACT = auto()
    PROVIDER_SWAPPED = auto()
    ROOT_RENAMED = auto()
    RENAMED = auto()
    REMOVED = auto()
    OTHER_SOURCE = auto()
    OTHER_KUBECONFIG = auto()
    OTHER_SIDE = auto()
    MOVED = auto()
    RELEASE_FIELD = auto()
    OBJECT_LEAVES = auto()
    OBJECT_LEAVES_PAUSED = auto()
    OBJECT_LEAVES_CHART = auto()
    OBJECT_UNINSTALLED = auto()
    OBJECT_RENAMED = auto()
    OBJECT_MOVES = auto()
    OBJECT_FORCED = auto()
    NAMESPACE_GONE = auto()
    BASE_UNBUILT = auto()
    BASE_UNFETCHED = auto()
    OUT_OF_SIGHT = auto()
    ADDON_VERSION = auto()
    KUBERNETES_VERSION = auto()
    CLUSTER_GONE = auto()
    CLUSTER_LEFT = auto()
    PAUSED_ON_RELEASE = auto()
    OTHER_HUB = auto()
    HUB_WITHOUT_SPOKES = auto()
    HUB_WITHDRAWS = auto()
    STATE_DAMAGED = auto()
    HISTORY_MISSING = auto()


class Effect(Enum):
    """What Flux, or Cluster API, then does."""

    UNINSTALLED = auto()
    ORPHANED = auto()
    LEFT_RUNNING = auto()
    RELEASE_LEFT = auto()
    PAUSED_RELEASE_LEFT = auto()
    LEFT_ON_OLD_CLUSTER = auto()
    SOURCE_FAILS = auto()
    SPOKES_LEFT = auto()
    TAKEN_OVER = auto()
    RELEASE_UNINSTALLED = auto()
    RELEASE_REINSTALLED = auto()
    PRUNED = auto()
    ALL_APPLIED_DELETED = auto()
    OLD_OBJECTS_DELETED = auto()
    INSTANCES_DELETED = auto()
    CONTENTS_DELETED = auto()
    CLUSTER_DESTROYED = auto()
    DATA_DELETED = auto()
    VOLUMES_ABANDONED = auto()
    ADDRESS_RELEASED = auto()
    RESOURCE_DELETED = auto()
    DELETED = auto()
    DELETED_WITH_NAMESPACE = auto()
    HAND_EDITS_DELETED = auto()
    PRUNED_ON_WRONG_CLUSTER = auto()
    ROOT_AWAITED = auto()
    UNORDERED_SWAP = auto()
    MINOR_DOWNGRADE = auto()
    MINOR_SKIPPED = auto()
    PATCH_DOWNGRADE = auto()
    MACHINES_DELETED = auto()
    LOSES_RELEASE = auto()
    UPGRADES_ADD_UP = auto()
    STEP_TOO_BIG = auto()
    CONTENTS_UNKNOWN = auto()
    NO_ADDONS = auto()
    REFUSED = auto()
    UNKNOWN = auto()


class Also(Flag):
    """What else holds of an effect."""

    NOTHING = 0
    MANIFESTS_DELETED = auto()
    APPLIED_AGAIN = auto()
    INSTALLED_TWICE = auto()
    ONCE_RESUMED = auto()
    IF_CHART_RENAMED = auto()
    BY_HELM = auto()
    ON_UNINSTALL = auto()
    IF_NEVER_UPGRADED = auto()
    KEPT_IN_PAUSE = auto()  # the annotation that keeps it may never have been applied
    FROM_AFAR = auto()  # the release has a kubeconfig, so nothing orders it after the addon's manifests


class Cause(NamedTuple):
    """A change, with what it happens to and the values before and after, as far as it has them."""

    change: Change
    subject: str = ""
    old: str = ""
    new: str = ""


class Consequence(NamedTuple):
    effect: Effect
    also: Also = Also.NOTHING
    objects: tuple[str, ...] = ()  # those that go, and are worth naming


class ConsentStatus(NamedTuple):
    """Whether a loss has consent, and which entries of `allowRemoval` bear on it."""

    state: Literal["given", "needed", "impossible"] = "needed"
    entry: Consent | None = None  # that gives it; a new `enabled: false` needs none
    spent: Consent | None = None  # an entry that matches, and no longer counts
    release: str = ""  # that a rollout moves the cluster to
    forgotten: bool = False  # the cluster's state is lost, so no entry can count


IMPOSSIBLE = ConsentStatus("impossible")


@dataclass(frozen=True)
class Loss:
    cluster: str
    addon: str  # `*` for the cluster as a whole
    cause: Cause
    consequence: Consequence
    consent: ConsentStatus = field(default=ConsentStatus(), kw_only=True)
    family: str = field(default="", kw_only=True)  # the addon that it is an instance of
    serves: str = field(default="", kw_only=True)  # the release that a management addon was there for

    def is_undone(self, delivered: Mapping[str, str], new: Mapping[str, str]) -> bool:
        """Tells whether the cluster already has what it is to have of the addons concerned, by digest."""
        addons = {self.addon, *({self.cause.old} if self.cause.change is Change.NAMESPACE_GONE else ())}
        return self.addon != "*" and all(delivered.get(name) == new.get(name) for name in addons)

    @property
    def target(self) -> str:
        """Returns the loss as `--allow-removal` names it."""
        return f"{self.cluster}/{self.addon}"
