"""One addon's verdict. Its Kustomization decides; what that applies can only make it worse."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.features.verify.health import objects
from stackgen.features.verify.health.objects import progressing
from stackgen.features.verify.health.topology import topology_failures
from stackgen.model import layout
from stackgen.model.live import APPLIERS, ExpectedAddon, Key, Live, Snapshot, parse_time
from stackgen.model.report import STATES, AddonReport, Verdict

OUTDATED = progressing(
    "Outdated",
    "the cluster has other content than the output",
    "if this lasts, check that this checkout is current and its output is pushed",
)
_READY = Verdict(state="ready")


def judge_addon(expected: ExpectedAddon, snapshot: Snapshot, root: Key) -> AddonReport:
    live = snapshot.get(expected.key)
    if not live:
        verdict = Verdict(state="missing", reason="NotFound", message=f"there is no {expected.key}")
        return AddonReport(name=expected.name, expected_digest=expected.digest, **vars(verdict))
    return AddonReport(
        name=expected.name,
        version=live.annotations.get(layout.VERSION)
        or (expected.version if live.digest == expected.digest else None),
        digest=live.digest,
        expected_digest=expected.digest,
        revision=live.revision,
        checked=parse_time(live.last_run.get("lastReconciled")) or live.condition("Healthy").time,
        **vars(_verdict(expected, live, snapshot, root)),
    )


def _verdict(expected: ExpectedAddon, live: Live, snapshot: Snapshot, root: Key) -> Verdict:
    if held := objects.held_back(live):
        return held
    if not live.digest or live.digest != expected.digest:
        return OUTDATED
    if expected.paused:
        running = [x for x in snapshot.applied_by(live) if x.key.kind in APPLIERS and not x.suspended]
        return (
            progressing("Pausing", f"{running[0].key} is not suspended yet")
            if running
            else Verdict(state="paused")
        )
    # What it applies comes first, since that is where the cause is.
    verdicts = [
        *topology_failures(live, snapshot),
        *_below(live, live.digest, snapshot, {live.key}),
        _own(live, snapshot, root),
    ]
    return min(verdicts, key=lambda verdict: STATES.index(verdict.state))


def _own(live: Live, snapshot: Snapshot, root: Key | None) -> Verdict:
    if failure := objects.kustomization_failure(live):
        return failure
    if objects.has_settled(live, snapshot, root):
        return _READY
    ready = live.condition("Ready")
    if not ready.current or ready.status == "True":
        return progressing("Progressing", "Flux has not reconciled this content yet")
    step = live.condition("Reconciling").message if ready.status == "Unknown" else ""
    return progressing(ready.reason, step or ready.message or "Flux is reconciling it")


def _below(owner: Live, digest: str, snapshot: Snapshot, seen: set[Key]) -> Iterator[Verdict]:
    """Yield the verdicts of the Flux objects that `owner` applies, at any depth.

    An object that still has an earlier digest has not got this content, so its failure is an old one.
    """
    for live in snapshot.applied_by(owner):
        if live.key in seen or (live.annotations.get(layout.DIGEST, digest) != digest and not owner.observed):
            continue
        seen.add(live.key)
        if live.key.kind == "HelmRelease":
            yield objects.release_verdict(live, snapshot) or _READY
        elif live.key.kind == "Kustomization":
            yield objects.held_back(live) or objects.source_failure(live.source, snapshot) or _READY
            if live.observed:
                yield from _below(live, digest, snapshot, seen)
            yield _own(live, snapshot, None)
        elif live.key.kind != "Cluster":
            yield objects.held_back(live) or objects.source_failure(live.key, snapshot) or _READY
    for key in owner.applied if owner.observed else ():
        if snapshot.lacks(key):
            hint = f"Flux's next run makes it again; so does {objects.flux_command('reconcile', owner.key)}"
            yield Verdict(state="missing", reason="NotFound", message=f"{key} was deleted", hint=hint)
