"""The Deployments, StatefulSets and DaemonSets that a cluster runs, with their pods and warnings."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from stackgen.base.tree import dig
from stackgen.model.live import Key, parse_time
from stackgen.model.pods import Cause, Pod, conditions_of

OWNER_LABELS = {"HelmRelease": "helm.toolkit.fluxcd.io/", "Kustomization": "kustomize.toolkit.fluxcd.io/"}
"""Flux labels what it applies with one of these prefixes, and `name` or `namespace`."""


def workload_of(pod: dict[str, Any]) -> Key | None:
    """Return the key of the workload that controls a pod, unless the pod has ended for good."""
    metadata = pod["metadata"]
    owner = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), None)
    if not owner or dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return None
    if owner["kind"] == "ReplicaSet":
        return Key("Deployment", metadata["namespace"], owner["name"].rpartition("-")[0])
    return Key(owner["kind"], metadata["namespace"], owner["name"])


@dataclass(kw_only=True, eq=False)
class Workload:
    key: Key
    owners: list[Key]  # the HelmRelease or Kustomization that applied it
    selector: dict[str, str]
    desired: int
    available: int
    needed: int  # the fewest available pods that its update strategy allows
    observed: bool
    updating: bool
    scales: bool  # something other than its manifest decides how many pods it has
    spec_written: datetime | None  # other than by scaling it
    status_since: datetime | None  # it has been up, or down, at least since then
    available_since: datetime | None  # only a Deployment records this
    refusal: Cause | None  # why its pods can't be created
    pods: list[Pod] = field(default_factory=list)
    warnings: dict[str, Cause] = field(default_factory=dict)  # the newest event of each reason

    @classmethod
    def parse(cls, kind: str, data: dict[str, Any]) -> Workload:
        """Keep what a verdict needs of a workload as the API server gave it."""
        metadata, spec, status = data["metadata"], data["spec"], data.get("status") or {}
        labels, managers = metadata.get("labels") or {}, metadata.get("managedFields", ())
        if kind == "DaemonSet":
            desired = total = status.get("desiredNumberScheduled", 0)
            available, updated = status.get("numberAvailable", 0), status.get("updatedNumberScheduled", 0)
        else:
            desired, total = spec.get("replicas", 1), status.get("replicas", 0)
            available, updated = status.get("availableReplicas", 0), status.get("updatedReplicas", 0)
        conditions = conditions_of(status)
        availability, refusal = conditions.get("Available", {}), conditions.get("ReplicaFailure")
        changed = {availability.get("status"): parse_time(availability.get("lastTransitionTime"))}
        key = Key(kind, metadata["namespace"], metadata["name"])
        return cls(
            key=key,
            owners=[
                Key(owner, labels.get(prefix + "namespace", ""), labels[prefix + "name"])
                for owner, prefix in OWNER_LABELS.items()
                if prefix + "name" in labels
            ],
            selector=spec["selector"].get("matchLabels") or {},
            desired=desired,
            available=available,
            needed=min(desired, max(1, desired - _may_be_unavailable(kind, spec, desired))),
            observed=status.get("observedGeneration", 0) >= metadata.get("generation", 0),
            updating=updated < total,
            scales=not any(map(_sets_replicas, managers)),
            spec_written=_written([x for x in managers if x.get("subresource") != "scale"], "f:spec"),
            status_since=changed.get("False") or _written(managers, "f:status"),
            available_since=changed.get("True"),
            refusal=Cause("", refusal.get("reason", ""), refusal.get("message", "")) if refusal else None,
        )

    @property
    def down(self) -> bool:
        return self.available < self.needed

    @property
    def complete(self) -> bool:
        return self.available >= self.desired and not self.updating and not self.refusal


def _sets_replicas(manager: dict[str, Any]) -> bool:
    """Tell whether a writer holds `spec.replicas`, other than through `scale` as autoscalers do."""
    return (
        "f:replicas" in (dig(manager, "fieldsV1", "f:spec") or ()) and manager.get("subresource") != "scale"
    )


def _written(managers: list[dict[str, Any]], part: str) -> datetime | None:
    times = (each.get("time") for each in managers if part in each.get("fieldsV1", ()))
    return parse_time(max(filter(None, times), default=None))


def _may_be_unavailable(kind: str, spec: dict[str, Any], desired: int) -> int:
    """Resolve `maxUnavailable` as the workload's controller does, but let a set always lose one node."""
    given = dig(spec.get("strategy") or spec.get("updateStrategy"), "rollingUpdate") or {}

    def resolved(name: str, rounding: Any) -> int:
        value = given.get(name, 0)
        return int(rounding(int(value[:-1]) * desired / 100) if isinstance(value, str) else value)

    if kind != "Deployment":
        return max(1, resolved("maxUnavailable", math.ceil if kind == "DaemonSet" else math.floor))
    return resolved("maxUnavailable", math.floor) or int(bool(given) and not resolved("maxSurge", math.ceil))


@dataclass
class Workloads:
    """These are one cluster's workloads, by the Flux object that applied them."""

    by_owner: dict[Key, list[Workload]] = field(default_factory=dict)
    deleted: set[Key] = field(default_factory=set)  # those that are in an inventory, and not in the cluster
    unchecked: str | None = None  # why some or all of this could not be read
