"""What only a hub or a spoke has: the Kustomization that applies the spokes, and each one's link."""

from __future__ import annotations

import re

from stackgen.base.tree import dig
from stackgen.features.verify.health import objects
from stackgen.features.verify.health.objects import progressing
from stackgen.model.live import Key, Snapshot
from stackgen.model.report import Verdict

_ANSWERED = re.compile(r"dry-run failed \((?:Forbidden|Invalid|BadRequest)\)|is forbidden")


def link_problem(key: Key, snapshot: Snapshot) -> Verdict | None:
    """Return what is wrong with a spoke's link.

    HelmReleases stay Ready while their spoke is down, so only the link's runs show that it answers.
    """
    link = snapshot.get(key)
    if not link:
        return Verdict(state="missing", reason="LinkNotFound", message=f"there is no {key}")
    if held := objects.held_back(link, of_addon=False):
        return held
    if failure := objects.kustomization_failure(link):
        if failure.reason != "ReconciliationFailed" or _ANSWERED.search(failure.message):
            return failure
        hint = "check that the spoke is up, and its kubeconfig Secret on the hub"
        return Verdict(state="unreachable", reason="SpokeUnreachable", message=failure.message, hint=hint)
    source = snapshot.get(link.source)
    fetched = dig(source.status, "artifact", "revision") if source else None
    if not objects.has_settled(link, snapshot) or link.status.get("lastAppliedRevision") != fetched:
        return progressing("SpokeNotChecked", "the hub is checking that the spoke answers")
    return None


def spokes_problem(key: Key, snapshot: Snapshot) -> Verdict | None:
    live = snapshot.get(key)
    if not live:
        return Verdict(state="missing", reason="NotFound", message=f"there is no {key}")
    return objects.held_back(live, of_addon=False) or objects.kustomization_failure(live)
