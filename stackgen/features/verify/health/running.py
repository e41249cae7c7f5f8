"""An addon's verdict with its workloads, which can only make it worse.

helm-controller never looks at a workload again once its release is in sync.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from stackgen.base.durations import parse_duration
from stackgen.base.tree import dig
from stackgen.features.verify.health import objects
from stackgen.features.verify.health.workload import (
    PATIENCE,
    describe,
    last_disrupted,
    past_cause,
    present_cause,
    workload_verdict,
)
from stackgen.model.live import Expected, ExpectedAddon, Live, Snapshot
from stackgen.model.report import STATES, AddonReport, Verdict
from stackgen.model.workloads import Workload, Workloads

NO_WAY_TO_SPOKE = "it is a spoke: give it a context, run the agent on it, or pass --spoke-secrets"
_MOST_NAMED = 3
_FORCE = {"HelmRelease": " --force"}


@dataclass(frozen=True)
class Seen:
    """This is one look at a cluster. For a spoke, `snapshot` and `local` are its hub's."""

    time: datetime
    snapshot: Snapshot
    local: Workloads
    spoke: Workloads | None = None


def appliers_on_spoke(expected: Expected, snapshot: Snapshot) -> list[Live]:
    """List the objects on a hub that apply this spoke's addons to it."""
    every = (live for addon in expected.addons for live in snapshot.appliers(addon.key))
    return [live for live in every if _is_on_spoke(live, expected, snapshot)]


def _is_on_spoke(live: Live, expected: Expected, snapshot: Snapshot) -> bool:
    link = snapshot.get(expected.link)
    return bool(link and live.remote and live.remote == link.remote)


def why_unchecked(expected: Expected, seen: Seen) -> str | None:
    """Say why some of a cluster's workloads were not read, or return None if all were."""
    remote = [x for addon in expected.addons for x in seen.snapshot.appliers(addon.key) if x.remote]
    if seen.local.unchecked or not remote:
        return seen.local.unchecked
    if elsewhere := [live for live in remote if not _is_on_spoke(live, expected, seen.snapshot)]:
        return f"{elsewhere[0].key} applies to another cluster"
    return seen.spoke.unchecked if seen.spoke else NO_WAY_TO_SPOKE


def with_workloads(report: AddonReport, addon: ExpectedAddon, expected: Expected, seen: Seen) -> AddonReport:
    """Add what an addon's workloads show to Flux's verdict of it."""
    appliers = seen.snapshot.appliers(addon.key)
    if not appliers:
        return report
    top, on_spoke = appliers[0], [live for live in appliers if _is_on_spoke(live, expected, seen.snapshot)]
    places = {
        live: found
        for live in appliers
        if (found := seen.spoke if live in on_spoke else None if live.remote else seen.local)
    }
    owned = {each: live for live, found in places.items() for each in found.by_owner.get(live.key, ())}
    if report.state == "paused":
        return _noted(report, list(owned), seen.time)
    deleted = [
        deletion(str(key), objects.flux_command("reconcile", live.key, _FORCE.get(live.key.kind, "")))
        for live, found in places.items()
        for key in live.workloads
        if key in found.deleted and report.good
    ]
    times = [seen.time] if deleted else [last_disrupted(each, seen.time) for each in owned]
    update: dict[str, object] = {
        "disrupted": max(filter(None, times), default=None),
        "down": tuple(sorted(str(each.key) for each in owned if each.down)),
    }
    if top.digest == addon.digest and not report.blocked_by:
        # Until Flux is through with this content, a workload that is down may be the earlier content's.
        verdicts = [
            workload_verdict(each, seen.time, _patience(live) if top.observed and live.observed else None)
            for each, live in owned.items()
        ]
        report = worsened(report, [*filter(None, verdicts), *deleted], list(_causes(report, owned)))
    if not report.good:
        update["passed"] = tuple(dict.fromkeys(filter(None, (report.revision, *top.passed))))
    if on_spoke:
        released = {str(x.key): x.workloads if x.key.kind == "HelmRelease" else [] for x in on_spoke}
        update["spoke_workloads"] = {owner: sorted(map(str, keys)) for owner, keys in released.items()}
        update["received"] = top.spec_written
    return report.model_copy(update=update)


def _noted(paused: AddonReport, workloads: list[Workload], now: datetime) -> AddonReport:
    """Name a paused addon's workloads that are down. It stays paused, since someone has taken it over."""
    down = [each for each in workloads if each.down]
    if not (verdicts := [verdict for each in down if (verdict := workload_verdict(each, now, None))]):
        return paused
    update = {"state": "paused", "down": tuple(sorted(str(each.key) for each in down))}
    return worsened(paused, verdicts, []).model_copy(update=update)


def deletion(workload: str, command: str) -> Verdict:
    """Report a workload that Flux applied, and that is no longer there."""
    hint = f"{command} makes it again"
    return Verdict(state="missing", reason="NotFound", message=f"{workload} was deleted", hint=hint)


def worsened(report: AddonReport, verdicts: list[Verdict], causes: list[str]) -> AddonReport:
    """Give a report the worst of its workloads' verdicts. If Flux's is as bad, they only explain it."""
    verdicts = sorted(verdicts, key=lambda verdict: STATES.index(verdict.state))
    lines = [verdict.message for verdict in verdicts] + causes
    if not lines:
        return report
    more = [f"and {len(lines) - _MOST_NAMED} more"] if len(lines) > _MOST_NAMED else []
    message = "\n".join([*lines[:_MOST_NAMED], *more])
    if verdicts and STATES.index(verdicts[0].state) < STATES.index(report.state):
        return report.model_copy(update={**vars(verdicts[0]), "message": message})
    return report.model_copy(update={"message": f"{report.message}\n{message}"})


def _causes(report: AddonReport, owned: dict[Workload, Live]) -> Iterator[str]:
    """Describe the workloads that are up and yet explain Flux's trouble, as old pods outlive a bad update."""
    for workload, owner in owned.items() if not report.good else ():
        if workload.down:
            continue
        cause = None if workload.complete else present_cause(workload)
        if not cause and report.state == "failed" and owner.condition("Ready").status == "False":
            cause = past_cause(workload, owner.spec_written)
        if cause:
            yield describe(workload, cause)


def _patience(owner: Live) -> timedelta:
    """Return how long Flux itself would wait for this object's workloads to come up."""
    given = (dig(owner.spec, *path, "timeout") for path in ((), ("install",), ("upgrade",)))
    seconds = max((parse_duration(text) or 0 for text in given if text), default=0)
    return timedelta(seconds=seconds) or PATIENCE
