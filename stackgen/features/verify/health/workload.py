"""What one workload shows: whether it is down, since when, why, and when it was last disrupted."""

from __future__ import annotations

import re
from datetime import datetime, timedelta

from stackgen.base.errors import redact
from stackgen.model.pods import Cause, Pod
from stackgen.model.report import Verdict
from stackgen.model.workloads import Workload

DOWN = "WorkloadDown"
PATIENCE = timedelta(minutes=5)  # Helm's own, for a workload whose owner sets no timeout
_CORDONED = re.compile(r"were unschedulable|node\.kubernetes\.io/unschedulable")
_LONGEST_CAUSE = 400


def workload_verdict(workload: Workload, now: datetime, patience: timedelta | None) -> Verdict | None:
    """Report a workload that is down. It has failed once that has outlasted `patience`, if there is one."""
    doubted = [x.name for x in workload.pods if x.ready and x.doubted_until and now < x.doubted_until]
    if workload.down:
        since, cause = _at_fault_since(workload), present_cause(workload)
    elif doubted and workload.available - len(doubted) < workload.needed:
        since, cause = (
            None,
            Cause(f"pod {min(doubted)}", "CrashLoopBackOff", "it has only just started again"),
        )
    else:
        return None
    lasted = since is not None and patience is not None and now - since >= patience
    key = workload.key
    return Verdict(
        state="failed" if lasted else "progressing",
        reason=DOWN,
        message=describe(workload, cause),
        hint=f"see `kubectl describe {key.kind.lower()} {key.name} -n {key.namespace}`, and its pods' logs",
    )


def describe(workload: Workload, cause: Cause | None) -> str:
    """Name a workload, with its numbers if it lacks pods, and the cause."""
    short = workload.available < workload.desired
    text = (
        f"{workload.key} has {workload.available} of {workload.desired} available" if short else workload.key
    )
    if not cause:
        return str(text)
    said = redact(" ".join(cause.message.split()))[:_LONGEST_CAUSE]
    return ": ".join(filter(None, (str(text), cause.subject, cause.reason, said)))


def present_cause(workload: Workload) -> Cause | None:
    """Return why a workload lacks pods now: what they say, else what refuses them, else their warnings."""
    unready = sorted(
        (pod for pod in workload.pods if not pod.ready and not pod.leaving), key=lambda x: x.name
    )
    unready.sort(key=lambda pod: _is_excused(pod, workload))
    if cause := next((pod.cause for pod in unready if pod.cause), None) or _refusal(workload):
        return cause
    subjects = [f"pod {pod.name}" for pod in unready]
    if cause := _newest([each for each in workload.warnings.values() if each.subject in subjects]):
        return cause
    if unready:
        why = "its node does not report on it" if unready[0].node_silent else ""
        return Cause(subjects[0], "NotReady", why)
    leaving = [pod.name for pod in workload.pods if pod.leaving]
    return Cause(f"pod {min(leaving)}", "Terminating") if leaving and workload.down else None


def past_cause(workload: Workload, since: datetime | None) -> Cause | None:
    """Return the newest warning after `since`, which is all that is left once Helm has rolled back."""
    return _newest([x for x in workload.warnings.values() if x.time and (not since or x.time >= since)])


def _newest(warnings: list[Cause]) -> Cause | None:
    return max(warnings, key=lambda cause: cause.time.timestamp() if cause.time else 0, default=None)


def _refusal(workload: Workload) -> Cause | None:
    lacks_pods = len(workload.pods) < workload.desired
    return workload.refusal or (workload.warnings.get("FailedCreate") if lacks_pods else None)


def _is_excused(pod: Pod, workload: Workload) -> bool:
    """Tell whether a pod is out because of its node or the lack of one, and not because of its addon.

    With nothing available, only a drain is an excuse.
    """
    if pod.leaving or (pod.unscheduled and pod.cause and _CORDONED.search(pod.cause.message)):
        return True
    return workload.available > 0 and (pod.unscheduled or pod.node_silent)


def _at_fault_since(workload: Workload) -> datetime | None:
    """Return since when more pods than the strategy allows have been out with no excuse, if they have."""
    leaving = [pod.leaving for pod in workload.pods if pod.leaving]
    staying = len(workload.pods) - len(leaving)
    if leaving and not staying and not _refusal(workload):  # nothing replaces them until they are gone
        return max(leaving)
    out = [pod for pod in workload.pods if not pod.ready or pod.leaving]
    times = [pod.since for pod in out if pod.since and not _is_excused(pod, workload)]
    refusal, absent = _refusal(workload), max(0, workload.desired - len(workload.pods))
    if refusal:
        outgrown = workload.scales and workload.available > 0 and "exceeded quota" in refusal.message
        since = None if outgrown else workload.status_since
    else:  # a StatefulSet makes no more pods while one is out, so the absent ones share that one's lot
        since = max(times, default=None) if out else workload.status_since
    times += [since] * absent if since else []
    allowed = max(workload.desired, staying) - workload.needed  # an update may add pods before it takes any
    if len(times) <= allowed or not workload.observed:
        return None
    since = sorted(times)[allowed]
    # An update gets its own time, as it may be the fix.
    return max(since, workload.spec_written or since) if workload.updating else since


def last_disrupted(workload: Workload, now: datetime) -> datetime | None:
    """Return when a workload was last down or had a container crash, as far as its pods show."""
    if workload.down and not _is_growing(workload):
        return now
    times = [_up_since(workload), *(pod.crashed for pod in workload.pods)]
    latest = max(filter(None, times), default=None)
    return latest and min(latest, now)


def _is_growing(workload: Workload) -> bool:
    """Tell whether a workload is short only of new pods that an autoscaler, or new nodes, asked for."""
    lacking = [pod.starting for pod in workload.pods if not pod.ready]
    accounted = bool(lacking) or len(workload.pods) >= workload.desired  # or they wait out minReadySeconds
    return workload.scales and workload.available > 0 and accounted and all(lacking)


def _up_since(workload: Workload) -> datetime | None:
    """Return since when a workload has had the pods that it needs. Growing does not count as coming up."""
    ready = sorted((pod.since, pod.recovered) for pod in workload.pods if pod.ready and pod.since)
    if not workload.desired or not ready or (workload.available_since and not workload.scales):
        return workload.available_since
    since, recovered = ready[: workload.needed][-1]
    since = ready[0][0] if workload.scales and not recovered else since
    return min(since, workload.available_since or since)
