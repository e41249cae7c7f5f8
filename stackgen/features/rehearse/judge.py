"""What one look at the control plane says of a delivery: what is ready, has failed, or may go on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.features.rehearse.delivery import MARK, Delivery
from stackgen.features.rehearse.result import Failure
from stackgen.model.plan import Identity, Object, identify
from stackgen.model.pods import conditions_of

REQUESTED = "reconcile.fluxcd.io/requestedAt"

_WAITING = (
    "DependencyNotReady",
    "HealthCheckCanceled",
    "Progressing",
    "ProgressingWithRetry",
    "SourceNotReady",
    "ArtifactFailed",
)
_APPLIERS = {"helm.toolkit.fluxcd.io": "HelmRelease", "kustomize.toolkit.fluxcd.io": "Kustomization"}
_PREAMBLE = re.compile(r"^Helm (\w+) failed for release \S+ with chart \S+: ")
# How kustomize-controller, Helm and the API server name an object.
_NAMINGS = (
    re.compile(r"^(?P<kind>[A-Z]\w+)/(?:[\w.-]+/)?(?P<name>[\w.:-]+) "),
    re.compile(r"object (?:[\w.-]*/)?(?P<name>[\w.:-]+) \S*, Kind=(?P<kind>\w+)"),
    re.compile(r'\b(?P<kind>[A-Z]\w+)(?:\.[a-z][\w.]*)? "(?P<name>[^"]+)" is (?:invalid|forbidden)'),
    re.compile(r'"(?P<name>[^"]+)" with kind (?P<kind>\w+)'),
)


@dataclass(frozen=True, kw_only=True)
class Look:
    appliers: dict[Identity, Object]
    workloads: dict[Identity, Object]
    events: list[Object]  # of pods and claims that could not be created
    unplaced: list[Object]  # pods


@dataclass
class Verdict:
    failures: dict[Failure, Identity] = field(default_factory=dict)  # each with its applier
    ready: set[Identity] = field(default_factory=set)
    working: dict[Identity, str] = field(default_factory=dict)  # with what Flux says


class Readiness(NamedTuple):
    status: str
    reason: str
    message: str


def judge(delivery: Delivery, look: Look, refusal: Callable[[Object], str | None]) -> Verdict:
    """Judges every applier. `refusal` asks the server why a workload's pods can't be created now."""
    verdict, unfinished, held = Verdict(), dict[Identity, Identity](), dict[Identity | None, str]()
    for identity, workload in look.workloads.items():
        owner = owner_of(workload, delivery)
        if _keeps_old_pods(workload):
            held[owner] = f"{identity} replaces no pod by itself, and Flux waits for that"
        if owner and not _is_complete(workload):
            unfinished[owner] = identity
            if has_arrived(delivery, look, owner):
                found = _pod_failures(delivery.appliers[owner].addon, workload, look, refusal)
                verdict.failures |= dict.fromkeys(found, owner)
    for identity, applier in delivery.appliers.items():
        ready, reason, message = readiness(delivery, look, identity)
        if ready == "True" and identity not in unfinished:
            verdict.ready.add(identity)
        elif ready == "False" and reason not in _WAITING:
            verdict.failures[_refusal(applier.addon, identity, reason, message, delivery)] = identity
        else:
            why = f"{unfinished[identity]} is not ready" if ready == "True" else held.get(identity, message)
            verdict.working[identity] = why
    _judge_departures(verdict, delivery, look)
    _drop_consequences(verdict, delivery, look)
    return verdict


def with_unanswered(verdict: Verdict, earlier: dict[Failure, Identity]) -> Verdict:
    """Returns a verdict with each earlier refusal whose applier has since neither passed nor been refused."""
    answered = verdict.ready | {at for x, at in verdict.failures.items() if not x.kind.startswith("pods-")}
    standing = {x: at for x, at in earlier.items() if at not in answered}
    working = {x: why for x, why in verdict.working.items() if x not in standing.values()}
    return Verdict(verdict.failures | standing, verdict.ready, working)


def between_polls(delivery: Delivery, look: Look, verdict: Verdict) -> set[Identity]:
    """Returns the Kustomizations that have yet to notice that their releases and workloads are ready.

    Flux looks only every five seconds, which a chain of addons would pay at each link.
    """
    parts = [(each.parent, x in verdict.ready) for x, each in delivery.appliers.items()]
    parts += [(owner_of(each, delivery), _is_complete(each)) for each in look.workloads.values()]
    done = {owner for owner, _ in parts} - {owner for owner, is_ready in parts if not is_ready}
    return {
        x
        for x in verdict.working
        if x in done and has_arrived(delivery, look, x)
        if dig(conditions_of(look.appliers[x].get("status") or {}), "Healthy", "status") == "Unknown"
    }


def applier_named_by(data: Object) -> Identity | None:
    """Returns the HelmRelease or Kustomization that Flux's labels on an object name."""
    labels = dig(data, "metadata", "labels") or {}
    for group, kind in _APPLIERS.items():
        if f"{group}/name" in labels:
            return Identity(group, kind, labels.get(f"{group}/namespace", ""), labels[f"{group}/name"])
    return None


def owner_of(data: Object, delivery: Delivery) -> Identity | None:
    """Returns the applier that an object belongs to. Before Flux 2.9, hooks have no labels."""
    owner = delivery.owners.get(identify(data)) or applier_named_by(data)
    return owner if owner in delivery.appliers else None


def has_arrived(delivery: Delivery, look: Look, identity: Identity) -> bool:
    return bool(
        dig(look.appliers.get(identity), "metadata", "annotations", MARK) == delivery.appliers[identity].stamp
    )


def readiness(delivery: Delivery, look: Look, identity: Identity) -> Readiness:
    """Returns what an applier's status says, unless that is out of date."""
    if not has_arrived(delivery, look, identity):
        return Readiness("Unknown", "", "Flux has not applied it")
    applier = look.appliers[identity]
    conditions, metadata = conditions_of(applier.get("status") or {}), applier["metadata"]
    ready, asked = conditions.get("Ready", {}), dig(metadata, "annotations", REQUESTED)
    is_answered = not asked or dig(applier, "status", "lastHandledReconcileAt") == asked
    if ready.get("observedGeneration") != metadata["generation"] or not is_answered:
        return Readiness("Unknown", "", ready.get("message") or "Flux has not reconciled it")
    if ready["status"] == "False" and ready.get("reason") in ("RollbackSucceeded", "UninstallSucceeded"):
        ready = {**conditions.get("Released", ready), "status": "False"}
    if dig(conditions, "Stalled", "status") == "True" and ready.get("reason") in _WAITING:
        ready = {**conditions["Stalled"], "status": "False"}
    return Readiness(ready["status"], ready.get("reason", ""), ready.get("message", ""))


def _refusal(addon: str, applier: Identity, reason: str, message: str, delivery: Delivery) -> Failure:
    message = " ".join(_PREAMBLE.sub(r"on \1, ", message.partition("\n\nLast Helm logs")[0]).split())
    own = {(x.kind, x.name): x for x, owner in delivery.owners.items() if owner == applier}
    named = (
        own.get((found["kind"], found["name"])) for naming in _NAMINGS for found in naming.finditer(message)
    )
    kind = "not-ready" if reason == "HealthCheckFailed" else "refused"
    return Failure(addon, kind, str(next(filter(None, named), applier)), message)  # type: ignore[arg-type]


def _is_complete(workload: Object) -> bool:
    """Tells whether a workload has all the pods that it wants for now, and they are ready."""
    spec, status = workload["spec"], workload.get("status") or {}
    if workload["kind"] == "Job":
        return bool(status.get("completionTime") or spec.get("suspend"))
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    if workload["kind"] == "DaemonSet":
        wanted, counts = status["desiredNumberScheduled"], ["numberReady", "updatedNumberScheduled"]
    else:  # during a rollout, an old pod that is ready and a new one that is not would add up to enough
        wanted, counts = spec["replicas"], ["readyReplicas", "replicas", "updatedReplicas"]
    strategy = spec.get("updateStrategy") or {}
    if strategy.get("type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition"):
        counts.pop()
    return bool(spec.get("paused")) or all(status.get(count, 0) == wanted for count in counts)


def _keeps_old_pods(workload: Object) -> bool:
    """Tells whether a paused Deployment, or a DaemonSet with `OnDelete`, has pods of an earlier template."""
    spec, status = workload["spec"], workload.get("status") or {}
    if workload["kind"] == "DaemonSet" and dig(spec, "updateStrategy", "type") == "OnDelete":
        return bool(status.get("updatedNumberScheduled", 0) < status.get("desiredNumberScheduled", 0))
    return bool(spec.get("paused") and status.get("updatedReplicas", 0) < spec["replicas"])


def _pod_failures(
    addon: str, workload: Object, look: Look, refusal: Callable[[Object], str | None]
) -> Iterator[Failure]:
    identity = identify(workload)
    if events := [
        x for x in look.events if belongs(x["involvedObject"], x["metadata"]["namespace"], identity)
    ]:
        latest = max(events, key=lambda event: event.get("lastTimestamp") or "")["message"]
        if message := latest if latest.startswith(("create Claim", "Create Claim")) else refusal(workload):
            yield Failure(addon, "pods-refused", str(identity), message)
    for pod in look.unplaced:
        placed = conditions_of(pod["status"]).get("PodScheduled", {})
        owners = pod["metadata"].get("ownerReferences", ())
        # A claim that exists gets its volume in a moment.
        is_final = placed.get("status") == "False" and "unbound immediate" not in placed.get("message", "")
        if is_final and any(belongs(x, pod["metadata"]["namespace"], identity) for x in owners):
            message = placed.get("message", "").partition(" no new claims")[0].partition(" preemption:")[0]
            yield Failure(addon, "pods-unplaced", str(identity), message)
            return


def belongs(reference: Object, namespace: str, workload: Identity) -> bool:
    kind, name = reference["kind"], reference["name"]
    if kind == "ReplicaSet":
        kind, name = "Deployment", name.rpartition("-")[0]
    return (kind, namespace, name) == workload[1:]


def _judge_departures(verdict: Verdict, delivery: Delivery, look: Look) -> None:
    """Adds the appliers that Flux is deleting."""
    for identity, live in look.appliers.items():
        if identity not in delivery.appliers and "deletionTimestamp" in live["metadata"]:
            ready = conditions_of(live.get("status") or {}).get("Ready", {})
            if ready.get("reason") in ("UninstallFailed", "PruneFailed"):
                verdict.failures[Failure("", "refused", str(identity), ready["message"])] = identity
            else:
                verdict.working[identity] = "it is being deleted"


def _drop_consequences(verdict: Verdict, delivery: Delivery, look: Look) -> None:
    """Stops waiting for what a failure holds up, and drops the failures that only repeat an inner one."""
    appliers, stuck = delivery.appliers, set(verdict.failures.values())

    def is_held_up(identity: Identity) -> bool:
        if identity in stuck or identity not in appliers:
            return identity in stuck
        applier, is_there = appliers[identity], has_arrived(delivery, look, identity)
        inner = (x for x in stuck if x in appliers and appliers[x].parent == identity and applier.parent)
        return any(inner) or not stuck.isdisjoint(applier.needs) or (not is_there and applier.parent in stuck)

    while held := [identity for identity in verdict.working if is_held_up(identity)]:
        stuck.update(held)
        verdict.working = {key: why for key, why in verdict.working.items() if key not in stuck}
    parents = {appliers[x].parent for x in stuck if x in appliers}
    verdict.failures = {
        x: at for x, at in verdict.failures.items() if x.kind != "not-ready" or at not in parents
    }
