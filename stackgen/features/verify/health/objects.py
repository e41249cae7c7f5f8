"""What one Flux object's status shows. None means that it shows nothing wrong."""

from __future__ import annotations

from datetime import timedelta

from stackgen.base.durations import parse_duration
from stackgen.base.tree import dig
from stackgen.model.live import Condition, Key, Live, Snapshot, parse_time
from stackgen.model.report import Verdict

_WAITING = ("DependencyNotReady", "HealthCheckCanceled", "Progressing")
_FOR_A_SOURCE = ("SourceNotReady", "ArtifactFailed")
_FLUX_NOUNS = {
    "Bucket": "source bucket",
    "GitRepository": "source git",
    "HelmChart": "source chart",
    "HelmRepository": "source helm",
    "OCIRepository": "source oci",
}


def flux_command(verb: str, key: Key, options: str = "") -> str:
    return (
        f"`flux {verb} {_FLUX_NOUNS.get(key.kind, key.kind.lower())} {key.name} -n {key.namespace}{options}`"
    )


def progressing(reason: str, message: str, hint: str = "") -> Verdict:
    return Verdict(state="progressing", reason=reason, message=message, hint=hint)


def _failed(live: Live, cause: Condition, hint: str = "", *, stalled: bool = False) -> Verdict:
    hint = hint or f"see `flux events --for {live.key.kind}/{live.key.name} -n {live.key.namespace}`"
    return Verdict(
        state="failed",
        reason=cause.reason,
        message=f"{live.key}: {cause.message}",
        hint=hint,
        stalled=stalled,
    )


def held_back(live: Live, *, of_addon: bool = True) -> Verdict | None:
    """Report an object that is being deleted or is suspended, since its status is then frozen."""
    if live.deleting:
        return progressing(
            "Deleting", f"{live.key} is being deleted", "if this lasts, look at its finalizers"
        )
    if live.suspended:
        hint = f"run {flux_command('resume', live.key)}"
        hint += ", or set `paused: true` on the addon" if of_addon else ""
        return Verdict(
            state="failed", reason="Suspended", message=f"{live.key} is suspended", hint=hint, stalled=True
        )
    return None


def _stall(live: Live) -> Condition | None:
    stalled = live.condition("Stalled")
    return stalled if stalled.status == "True" and stalled.current else None


def kustomization_failure(live: Live) -> Verdict | None:
    """Return a failure of the present content, even one that a retry hides behind `Progressing`."""
    ready, healthy = live.condition("Ready"), live.condition("Healthy")
    if stall := _stall(live):
        return _failed(live, stall, "Flux won't retry; fix the addon's `flux` overrides", stalled=True)
    if ready.status == "False" and ready.current and ready.reason not in _WAITING:
        # A new source has no artifact for a moment; if it can't get one, it says so itself.
        return None if "artifact not found, retrying" in ready.message else _failed(live, ready)
    if ready.status == "True" or not ready.current:
        return None
    if healthy.status == "False" and healthy.current:
        return _failed(live, healthy)
    outcome = live.last_run.get("lastReconciledStatus", "ReconciliationSucceeded")
    if outcome != "ReconciliationSucceeded" and _last_run_was_this_content(live):
        return _failed(
            live, Condition(reason=outcome, message="the last run failed, and Flux is trying again")
        )
    return None


def _last_run_was_this_content(live: Live) -> bool:
    """Tell whether the newest run in the history applied the present generation.

    The history has no generation, and Flux stamps a left-over Reconciling with the newest one.
    """
    if live.observed or live.generation == 1:
        return True
    # While it fetches, lastAttemptedRevision is still the old one.
    fetching = live.condition("Reconciling").message.startswith("Fetching")
    revision = dig(live.last_run, "metadata", "revision")
    attempting = live.condition("Ready").status == "Unknown" and not fetching
    if attempting and revision and revision == live.status.get("lastAttemptedRevision"):
        return True
    ended = parse_time(live.last_run.get("lastReconciled"))
    took = parse_duration(live.last_run.get("lastReconciledDuration", "")) or 0
    # Both times are cut to whole seconds.
    return bool(ended and live.spec_written and ended - timedelta(seconds=took + 1) >= live.spec_written)


def has_settled(live: Live, snapshot: Snapshot, root: Key | None = None) -> bool:
    """Tell whether a Kustomization is healthy on its present generation.

    Every commit makes an addon wait for the root for a moment, which says nothing about its health.
    """
    ready = live.condition("Ready")
    busy = any(live.condition(name).status == "True" for name in ("Reconciling", "Stalled"))
    if busy or not live.observed or not ready.current:
        return False
    return ready.status == "True" or (
        ready.reason == "DependencyNotReady" and not awaited(live, snapshot, root)
    )


def awaited(live: Live, snapshot: Snapshot, root: Key | None) -> list[Key]:
    """List the dependencies, other than the root, that have not got through their present generation."""

    def is_through(other: Live | None) -> bool:
        return other is not None and other.observed and other.condition("Stalled").status != "True"

    return [key for key in live.dependencies if key != root and not is_through(snapshot.get(key))]


def source_failure(key: Key | None, snapshot: Snapshot) -> Verdict | None:
    source = snapshot.get(key)
    if not source or source.spec.get("type") == "oci":  # such a HelmRepository has no status
        return None
    ready, fetch = source.condition("Ready"), source.condition("FetchFailed")
    hint = "check its URL, version and credentials"
    if fetch.status == "True" and fetch.current:
        return _failed(source, fetch, hint, stalled=bool(_stall(source)))
    if ready.status == "False" and ready.current and ready.reason not in (*_WAITING, "NoSourceArtifact"):
        return _failed(source, ready, hint, stalled=bool(_stall(source)))
    return None


def release_verdict(release: Live, snapshot: Snapshot) -> Verdict | None:
    if (
        found := held_back(release)
        or source_failure(release.source, snapshot)
        or _chart_failure(release, snapshot)
    ):
        return found
    ready, released = release.condition("Ready"), release.condition("Released")
    stall = _stall(release)
    if ready.status == "True" and ready.current and release.observed and not stall:
        return None
    # After a rollback Ready only says that the rollback worked; Released has the cause.
    cause = released if released.status == "False" and released.current else None
    if (
        not cause
        and ready.status == "False"
        and ready.current
        and ready.reason not in _WAITING + _FOR_A_SOURCE
    ):
        cause = ready
    if ready.current and ready.reason in _FOR_A_SOURCE:
        broken = ready.message.startswith("Could not load chart") or snapshot.lacks(release.source)
        cause = cause or (ready if broken else None)
    if cause := cause or stall:
        if ready.reason == "RollbackSucceeded":
            cause = cause._replace(message=f"{cause.message} (rolled back)")
        hint = (
            f"Flux gave up; commit a fix, or retry with {flux_command('reconcile', release.key, ' --reset')}"
        )
        return _failed(release, cause, hint if stall else "", stalled=bool(stall))
    return progressing(
        ready.reason or "Progressing", f"{release.key}: {ready.message or 'not reconciled yet'}"
    )


def chart_key(release: Live) -> Key | None:
    """Return the key of the HelmChart that Flux makes for a release."""
    if "chart" not in release.spec or not release.source:
        return None
    return Key("HelmChart", release.source.namespace, f"{release.key.namespace}-{release.key.name}")


def _chart_failure(release: Live, snapshot: Snapshot) -> Verdict | None:
    """Return the failure of a release's HelmChart, unless it is about an old index or another chart."""
    chart, source = snapshot.get(chart_key(release)), snapshot.get(release.source)
    if not chart or not source:
        return None
    wanted = release.spec["chart"]["spec"]
    if chart.source != source.key or any(
        chart.spec.get(k, "*") != wanted.get(k, "*") for k in ("chart", "version")
    ):
        return None
    asked = source.annotations.get("reconcile.fluxcd.io/requestedAt")
    index = dig(source.status, "artifact", "revision")
    searched = chart.status.get("observedSourceArtifactRevision", index)
    if index and (searched != index or asked not in (None, source.status.get("lastHandledReconcileAt"))):
        return None
    return source_failure(chart.key, snapshot)
