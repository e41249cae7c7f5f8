"""A fleet change, as a reviewer sees it."""

from __future__ import annotations

import json
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from stackgen.model.loss import ConsentStatus

OPAQUE = ("old", "new")
"""These stand in for the two values of a file whose content is not shown."""


class FieldChange(NamedTuple):
    """Values are JSON text; None is no value. With no `field`, the whole object comes or goes."""

    subject: str  # an object, or a file
    field: str
    old: str | None
    new: str | None

    @property
    def action(self) -> str:
        return "add" if self.old is None else "remove" if self.new is None else "change"

    def values(self) -> tuple[Any, Any]:
        """Returns the old and the new value as data. A whole object has none."""
        if not self.field:
            return None, None
        old, new = (x if x is None or x in OPAQUE else json.loads(x) for x in (self.old, self.new))
        return old, new


class Flag(NamedTuple):
    kind: str  # one of FLAGS or INSIDE
    message: str


FLAGS = ("order", "major", "downgrade", "patches", "empty-map", "repository-url", "waves")
"""Most urgent first."""

INSIDE = ("privilege", "rbac", "permissions", "crd", "immutable", "unchecked", "restart", "image")
"""The flags of a deep plan, likewise."""


class AddonChange(NamedTuple):
    """What happens to one addon, or with no name to the cluster as a whole."""

    addon: str
    action: str  # add, remove or change
    old_version: str | None = None
    new_version: str | None = None
    fields: tuple[FieldChange, ...] = ()
    flags: tuple[Flag, ...] = ()
    folded: tuple[str, ...] = ()  # how many changes of each sort are not shown
    moves: bool = False  # the cluster is both added and removed, as when it gets a hub


@dataclass
class Where:
    clusters: list[str]
    selector: str = ""  # labels that pick exactly these clusters, or `all`


@dataclass
class ChangeGroup:
    change: AddonChange  # with the values of the first cluster
    where: Where
    varying: set[int] = field(default_factory=set)  # the fields whose values differ by cluster
    odd: bool = False  # most clusters change this addon in another way
    untouched: list[str] = field(default_factory=list)  # the few that have the addon and don't change it
    is_staged: bool = False  # the fleet has `scope: fleet`
    first_wave: str | None = None  # that meets the change then; none if it skips the waves


@dataclass
class Notice:
    """A destructive change or a flag, with the clusters that share it."""

    kind: str
    addon: str
    summary: str  # with {where} for the clusters
    detail: str
    where: Where
    _: KW_ONLY
    needs_consent: bool = False
    consent: ConsentStatus = field(default_factory=ConsentStatus)
    remedy: str = ""  # what to do about a refusal that no consent covers
    advice: str = ""  # how to make the change without the loss


@dataclass(kw_only=True)
class FleetPlan:
    base: str = ""
    digest: str
    total: int
    changed: list[str]
    destructive: list[Notice]
    flags: list[Notice]
    groups: list[ChangeGroup]
    refused: bool  # by `render` or by a later step of a rollout, unless it is given --allow-removal
    inside: list[Notice] | None = None  # only in a deep plan
    objects: list[ChangeGroup] = field(default_factory=list)  # likewise: what Flux applies, after all patches
    rollouts: list[str] = field(default_factory=list)  # those that have clusters left to move
    ahead: FleetPlan | None = None  # what they will change after this
