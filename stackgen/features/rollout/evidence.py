"""A cluster's verdict as evidence for one rollout: which addons count, and whose a failure is."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from stackgen.base.errors import redact
from stackgen.features.rollout.trial import Evidence
from stackgen.features.verify.health.cluster import summarise
from stackgen.model.inputs.signals import Check
from stackgen.model.report import AddonReport, ClusterReport
from stackgen.output.state.cluster_state import ClusterState


@dataclass(frozen=True, eq=False)
class Subject:
    """A cluster that a rollout has moved, and what the rollout answers for there."""

    cluster: str
    own: Collection[str]  # the addons that must prove themselves
    watched: Collection[str]  # those whose failure is surely the rollout's
    passed: bool = False
    checks: Sequence[Check] = ()
    removes: bool = True  # so an addon that is left over counts
    pauses: bool = (
        False  # so a paused addon is as it should be, and one that is suspended by hand is waited for
    )


def fingerprint(addon: str, digest: str | None) -> str:
    """Returns a short name for an addon with this content, by which a later step sees that it changed."""
    return hashlib.sha256(f"{addon} {digest}".encode()).hexdigest()[:6]


def with_dependants(addons: Collection[str], state: ClusterState) -> set[str]:
    """Returns these addons, and all of a cluster's that wait for them."""
    found = set(addons)
    while more := {
        name
        for name, addon in state["addons"].items()
        if name not in found and not found.isdisjoint((*addon.get("dependsOn", ()), *addon.get("after", ())))
    }:
        found |= more
    return found


def weigh(report: ClusterReport, subject: Subject, time: datetime, source: str) -> Evidence:
    """Judges a report that is about the new digests, by the subject's own addons and the watched ones.

    A change can break others' addons, so those that were fine before it are watched.
    """
    own, watched = subject.own, subject.watched
    if report.state == "unreachable":
        return Evidence("pending", time, detail=_detail(report), source=source)

    def is_blamed(addon: AddonReport) -> bool:
        return addon.name in watched and all(name in watched for name in addon.blocked_by)

    counted = [addon for addon in report.addons if addon.name in own or is_blamed(addon)]
    disrupted = max((addon.disrupted for addon in counted if addon.disrupted), default=None)
    ignored = ("NoAddons",) if subject.removes else ("NoAddons", "Leftover")
    problems = [problem for problem in report.problems if problem.reason not in ignored]
    if not all(part.good for part in (*counted, *problems)):
        judged = summarise(report.name, problems, counted)
        if subject.pauses and any(part.reason == "Suspended" for part in (*counted, *problems)):
            return Evidence("pending", time, detail=_detail(judged), source=source, unrelated=True)
        failed = judged.state == "failed"
        blamed = [*filter(is_blamed, counted), *(x for x in problems if x.reason != "Leftover")]
        at_fault = [
            x for x in counted if (x.state == "failed" if failed else not x.good) and not x.blocked_by
        ]
        return Evidence(
            "failed" if failed else "pending",
            time,
            detail=_detail(judged),
            source=source,
            disrupted=disrupted,
            unrelated=not any(part.state == "failed" if failed else not part.good for part in blamed),
            blamed=tuple(addon.name for addon in at_fault),
        )
    paused = [addon.name for addon in counted if addon.state == "paused" and addon.name in own]
    if paused and not subject.pauses:
        return Evidence("pending", time, detail=f"{paused[0]} is paused, so it proves nothing", source=source)
    ready = [addon for addon in report.addons if addon.state == "ready"]
    checks = [addon.checked for addon in ready if addon.name in own] or [addon.checked for addon in ready]
    return Evidence(
        "ready",
        time,
        min(filter(None, checks)) if checks and all(checks) else None,
        source=source,
        disrupted=disrupted,
        unchecked=report.workloads_unchecked is not None,
    )


def _detail(report: ClusterReport) -> str:
    return " ".join(redact(report.message or report.state).split())[:300]
