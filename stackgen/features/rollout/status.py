"""Where a rollout stands, what it waits for, and when it can be over."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from stackgen.base.errors import join_names
from stackgen.features.rollout.decide import current, needs_approval, under_way, waiting
from stackgen.features.rollout.trial import Trial
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import short
from stackgen.model.inputs.rollout import Channel, Member
from stackgen.model.inputs.signals import stamp

FLEET = "fleet"
"""This names the one rollout of `scope: fleet`, where others go by `stack/channel`."""

NEXT_STEP = "the next step"
PHASES = ("running", "paused", "halted", "rolled-back", "finished")
STAGES = ("done", "soaking", "moving", "failed", "unreachable", "waiting", "skipped")


def _stage(member: Member, channel: Channel) -> str:
    if member.failure:
        return "failed"
    if member.done or (channel.phase in ("finished", "rolled-back") and member.release == channel.target):
        return "done"
    return "soaking" if member.soaking else "moving" if member.moved else "waiting"


def describe(
    stack: str, name: str, channel: Channel, cohorts: Sequence[Cohort], now: datetime
) -> dict[str, Any]:
    waves = []
    for cohort in cohorts:
        clusters = [
            {
                "name": cluster,
                "release": m.release,
                "stage": _stage(m, channel),
                "message": m.failure,
                "workloadsUnchecked": m.unchecked,
            }
            for cluster, m in ((cluster, channel.clusters[cluster]) for cluster in cohort.clusters)
        ]
        clusters += [
            {
                "name": cluster,
                "release": channel.clusters[cluster].release,
                "stage": "skipped",
                "message": why,
                "workloadsUnchecked": False,
            }
            for cluster, why in cohort.skipped.items()
        ]
        waves.append({"name": cohort.wave.name, "clusters": clusters})
    running = channel.phase == "running" and not channel.blocked
    return {
        "scope": "releases",
        "stack": stack,
        "channel": name,
        "target": channel.target,
        "phase": channel.phase,
        "reason": ". ".join(filter(None, (channel.reason, channel.blocked))) or None,
        "held": channel.held,
        "waitingFor": _awaited(channel, cohorts, now) if running else None,
        "earliestFinish": stamp(earliest_finish(channel, cohorts, now)) if running else None,
        "waves": waves,
    }


def name_of(status: Mapping[str, Any]) -> str:
    return f"{status['stack']}/{status['channel']}" if status["stack"] else FLEET


def is_busy(status: Mapping[str, Any]) -> bool:
    """Tells whether steps alone can take a rollout further. The fleet's goes on beside a halted wave."""
    if status["phase"] == "paused" or (status["stack"] and status["phase"] != "running"):
        return False
    stages = {cluster["stage"] for wave in status["waves"] for cluster in wave["clusters"]}
    return not stages.isdisjoint(("moving", "soaking")) or status["waitingFor"] == NEXT_STEP


def headline(status: Mapping[str, Any]) -> str:
    target = status["target"] if status["stack"] else short(status["target"])
    text = f"{name_of(status)}: {target}, {status['phase']}"
    if status["phase"] == "rolled-back" and status["stack"]:
        text += f" from {status['held'][-1] if status['held'] else 'a release'}"
    if status["reason"]:
        return f"{text}. {status['reason']}"
    finish = f"; earliest finish {status['earliestFinish']}" if status["earliestFinish"] else ""
    return f"{text}. Waiting for {status['waitingFor']}{finish}" if status["waitingFor"] else text


def wave_row(wave: Mapping[str, Any]) -> list[str]:
    """Returns a wave's name, its clusters by stage, and what they are on; for the fleet, what it awaits."""
    stages = Counter(cluster["stage"] for cluster in wave["clusters"])
    contents = Counter(map(_content, wave["clusters"])).most_common()
    on = [f"{number} on {content}" for content, number in contents]
    row = [
        wave["name"],
        ", ".join(f"{stages[stage]} {stage}" for stage in STAGES if stages[stage]) or "no clusters",
        ", ".join(on) if "commit" not in wave else join_names(on),
    ]
    return [*row, wave["doing"]] if "commit" in wave else row


def _content(cluster: Mapping[str, Any]) -> str:
    if "release" in cluster:
        return str(cluster["release"])
    return short(cluster["commit"]) + (
        f" but for {join_names([*cluster['addons']])}" if cluster["addons"] else ""
    )


def awaited_trials(busy: Mapping[str, Trial], cohort: Cohort, now: datetime) -> str | None:
    """Says what the clusters that are under way have yet to do."""
    if unready := [name for name, trial in busy.items() if not trial.soaking]:
        return f"{join_names(unready)} to be ready" + (
            ", and to pass the checks" if cohort.wave.checks else ""
        )
    if not busy:
        return None
    names, until = join_names([*busy]), min(trial.soaking or now for trial in busy.values()) + cohort.soak
    return f"{names} to soak until {stamp(until)}" if until > now else f"a new health check of {names}"


def _awaited(channel: Channel, cohorts: Sequence[Cohort], now: datetime) -> str:
    cohort = current(channel, cohorts)
    if not cohort:
        return NEXT_STEP
    if busy := awaited_trials(
        {name: channel.clusters[name] for name in under_way(channel, cohort)}, cohort, now
    ):
        return busy
    if not waiting(channel, cohort):
        return f"a failed cluster of wave {cohort.wave.name} to recover"
    if needs_approval(channel, cohort):
        return f"approval of wave {cohort.wave.name}"
    return cohort.closed(now, waiting(channel, cohort)) or NEXT_STEP


def earliest_finish(channel: Channel, cohorts: Sequence[Cohort], now: datetime) -> datetime:
    """Returns the finish if every cluster is ready at once, and every approval is there in time."""
    time = now
    for cohort in cohorts:
        busy = [channel.clusters[name] for name in under_way(channel, cohort)]
        time = wave_ends(cohort, busy, waiting(channel, cohort), time, now)
    return time


def wave_ends(
    cohort: Cohort, busy: Sequence[Trial], unmoved: Sequence[str], start: datetime, now: datetime
) -> datetime:
    """Returns when a wave that may go on from `start` is through, if all is ready at once."""
    ends = sorted(max(start, (trial.soaking or now) + cohort.soak) for trial in busy)
    for name in unmoved:
        free = heapq.heappop(ends) if len(ends) >= cohort.concurrency else start
        heapq.heappush(ends, cohort.opens(free, name) + cohort.soak)
    return max(ends, default=start)
