"""What a pod's status tells of it: whether it is ready, since when, and why not."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from stackgen.base.durations import parse_duration
from stackgen.base.tree import dig
from stackgen.model.live import parse_time

_BACK_OFF = re.compile(r"back-off (\S+) restarting")
_FIRST_REPORT = timedelta(seconds=2)  # the kubelet sets a start time and the first conditions together
_SLOWEST_START = timedelta(minutes=5)
# The kubelet restarts a container at once, then after a pause that doubles, until it has run for a while.
_FIRST_PAUSE = timedelta(seconds=10)
_LONGEST_PAUSE = timedelta(minutes=5)
_SHORTER_PAUSES = 5
_STEADY_RUN = timedelta(minutes=10)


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
    leaving: datetime | None  # the end of its grace period, if it was told to go
    unscheduled: bool
    node_silent: bool  # its node has not taken it up, or has stopped reporting
    crashed: datetime | None
    doubted_until: datetime | None  # it is in a crash loop, unless it is still running then
    cause: Cause | None

    @classmethod
    def parse(cls, data: dict[str, Any]) -> Pod:
        """Keep what a verdict needs of a pod as the API server gave it."""
        metadata, status = data["metadata"], data.get("status") or {}
        conditions = conditions_of(status)
        readiness = conditions.get("Ready") or conditions.get("PodScheduled") or {}
        ready = dig(conditions, "Ready", "status") == "True"
        since = parse_time(readiness.get("lastTransitionTime") or metadata.get("creationTimestamp"))
        started = parse_time(status.get("startTime"))
        first, main = status.get("initContainerStatuses") or [], status.get("containerStatuses") or []
        leaving, unscheduled = parse_time(metadata.get("deletionTimestamp")), not data["spec"].get("nodeName")
        # The node controller marks the pods of a lost node as not ready, and leaves their containers be.
        gates = ["ContainersReady", *(x["conditionType"] for x in data["spec"].get("readinessGates", ()))]
        lost = not main or all(dig(conditions, gate, "status") == "True" for gate in gates)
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
            doubted_until=max(filter(None, map(_doubted_until, main)), default=None),
            cause=None if ready else _pod_cause(f"pod {metadata['name']}", conditions, first + main),
        )


def conditions_of(status: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {each["type"]: each for each in status.get("conditions") or ()}


def _ends(containers: list[dict[str, Any]], leaving: datetime | None) -> list[dict[str, Any]]:
    """List how containers ended, other than because their pod was told to go."""
    states = ("lastState",) if leaving else ("lastState", "state")
    return [end for each in containers for state in states if (end := dig(each, state, "terminated"))]


def _last_cycle(container: dict[str, Any]) -> tuple[timedelta, timedelta, datetime] | None:
    """Return a container's previous run, the pause after it and its latest start, if they show a loop."""
    last = dig(container, "lastState", "terminated") or {}
    state = dig(container, "state", "running") or dig(container, "state", "terminated") or {}
    began, ended, again = map(
        parse_time, (last.get("startedAt"), last.get("finishedAt"), state.get("startedAt"))
    )
    if began and ended and again and ended - began < _STEADY_RUN and again - ended >= _FIRST_PAUSE:
        return ended - began, again - ended, again
    return None


def _doubted_until(container: dict[str, Any]) -> datetime | None:
    """Return when a container that was started again in a crash loop will have well outlived its last run."""
    if not (cycle := _last_cycle(container)):
        return None
    run, _, started = cycle
    return started + min(2 * run + _FIRST_PAUSE, _STEADY_RUN)


def _loop_start(container: dict[str, Any]) -> datetime | None:
    """Estimate when a container began to crash, since its pod may be ready for a moment at each start.

    While the kubelet's pause doubles, the earlier pauses add up to about the present one.
    """
    if ended := parse_time(dig(container, "state", "terminated", "finishedAt")):
        cycle = _last_cycle(container)
        pause = min(2 * cycle[1], _LONGEST_PAUSE) if cycle and ended - cycle[2] < _STEADY_RUN else None
    else:
        said = _BACK_OFF.search(dig(container, "state", "waiting", "message") or "")
        pause = timedelta(seconds=parse_duration(said[1]) or 0) if said else None
        ended = parse_time(dig(container, "lastState", "terminated", "finishedAt"))
    if not pause or not ended:
        return None
    repeats = container.get("restartCount", 0) - _SHORTER_PAUSES if pause >= _LONGEST_PAUSE else 1
    return ended - pause * max(1, repeats)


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
