"""The Deployments, StatefulSets and DaemonSets that a cluster runs, with their pods and warnings."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from stackgen.base.durations import parse_duration
from stackgen.base.tree import dig
from stackgen.model.live import Key, parse_time

OWNER_LABELS = {"HelmRelease": "helm.toolkit.fluxcd.io/", "Kustomization": "kustomize.toolkit.fluxcd.io/"}
"""Flux labels what it applies with one of these prefixes, and `name` or `namespace`."""

_BACK_OFF = re.compile(r"back-off (\S+) restarting")
_FIRST_REPORT = timedelta(seconds=2)  # the kubelet sets a start time and the first conditions together
_SLOWEST_START = timedelta(minutes=5)


class Cause(NamedTuple):
    """This is what Kubernetes says is wrong, such as `ImagePullBackOff`, and of which object."""

    subject: str
    reason: str
    message: str = ""
    time: datetime | None = None


@dataclass(kw_only=True, slots=True)
class Pod:
    name: str
    ready: bool
    since: datetime | None  # when it became ready, or stopped being so
    recovered: bool  # it became ready long after it started, so it had been ready before
    starting: bool  # it has not been ready yet, and none of its containers has crashed
    leaving: bool
    unscheduled: bool
    node_silent: bool  # its node has not taken it up, or has stopped reporting
    crashed: datetime | None
    cause: Cause | None

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Pod:
        """Keep what a verdict needs of a pod as the API server gave it."""
        metadata, status = data["metadata"], data.get("status") or {}
        conditions = _conditions(status)
        readiness = conditions.get("Ready") or conditions.get("PodScheduled") or {}
        ready = dig(conditions, "Ready", "status") == "True"
        since = parse_time(readiness.get("lastTransitionTime") or metadata.get("creationTimestamp"))
        started = parse_time(status.get("startTime"))
        first, main = status.get("initContainerStatuses") or [], status.get("containerStatuses") or []
        leaving, unscheduled = "deletionTimestamp" in metadata, not data["spec"].get("nodeName")
        # The node controller marks the pods of a lost node as not ready, and leaves their containers be.
        lost = all(each.get("ready") for each in main) and not (main and data["spec"].get("readinessGates"))
        crashes = [*_ends(main, leaving), *(end for end in _ends(first, leaving) if end.get("exitCode"))]
        from_the_start = not since or not started or since - started < _FIRST_REPORT
        return cls(
            name=metadata["name"],
            ready=ready,
            since=since
            if ready
            else min(filter(None, [since, *map(_loop_start, first + main)]), default=None),
            recovered=bool(ready and since and started and since - started > _SLOWEST_START),
            starting=not ready and from_the_start and not crashes and not leaving,
            leaving=leaving,
            unscheduled=unscheduled,
            node_silent=not ready and not unscheduled and lost,
            crashed=max(filter(None, (parse_time(end.get("finishedAt")) for end in crashes)), default=None),
            cause=None if ready else _pod_cause(f"pod {metadata['name']}", conditions, first + main),
        )


def _conditions(status: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {each["type"]: each for each in status.get("conditions") or ()}


def _ends(containers: list[dict[str, Any]], leaving: bool) -> list[dict[str, Any]]:
    """List how containers ended, other than because their pod was told to go."""
    states = ("lastState",) if leaving else ("lastState", "state")
    return [end for each in containers for state in states if (end := dig(each, state, "terminated"))]


def _loop_start(container: dict[str, Any]) -> datetime | None:
    """Estimate when a container began to crash, since its pod may be ready for a moment at each start.

    The kubelet doubles its pause each time, so the earlier pauses add up to about the present one.
    """
    pause = _BACK_OFF.search(dig(container, "state", "waiting", "message") or "")
    ended = parse_time(dig(container, "lastState", "terminated", "finishedAt"))
    return ended - timedelta(seconds=parse_duration(pause[1]) or 0) if pause and ended else None


def _pod_cause(subject: str, conditions: dict[str, Any], containers: list[dict[str, Any]]) -> Cause | None:
    if (placed := conditions.get("PodScheduled", {})).get("status") == "False":
        return Cause(subject, placed.get("reason", "Unschedulable"), placed.get("message", ""))
    for container in containers:
        waiting = dig(container, "state", "waiting") or {}
        ended = dig(container, "state", "terminated") or dig(container, "lastState", "terminated") or {}
        exited = f"container {container['name']} exited {ended.get('exitCode')} ({ended.get('reason')})"
        if waiting.get("reason") == "CrashLoopBackOff" and ended:
            return Cause(subject, "CrashLoopBackOff", exited)
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            return Cause(subject, waiting["reason"], waiting.get("message", ""))
        if dig(container, "state", "terminated", "exitCode"):
            return Cause(subject, "Crashed", exited)
    return None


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
    spec_written: datetime | None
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
        conditions = _conditions(status)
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
            spec_written=_written(managers, "f:spec"),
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
