"""One step of a rollout."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from stackgen.base.errors import join_names
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member, stamp

_REMEMBERED = 10

Clock = Callable[[], datetime]


class Event(NamedTuple):
    kind: str
    cluster: str  # or nothing, for the rollout as a whole
    detail: str


@dataclass(frozen=True)
class Evidence:
    """A verdict on the content that a cluster should now have. `pending` is anything but the other two."""

    state: Literal["ready", "failed", "pending"]
    time: datetime
    checked: datetime | None = None  # the oldest of Flux's last checks
    detail: str = ""
    source: str = ""
    last_failed: datetime | None = None  # by an earlier report on the same content


def step(
    channel: Channel,
    cohorts: Sequence[Cohort],
    evidence: Mapping[str, Evidence],
    now: datetime,
    *,
    undo: bool,
) -> tuple[Channel, list[Event]]:
    """The next state, and what happened. With `undo`, too many failures roll back instead of halting."""
    channel = reopened(channel, cohorts)
    if channel.phase != "running":
        return channel, []
    channel = channel.model_copy(
        update={"clusters": {n: m.model_copy() for n, m in channel.clusters.items()}}
    )
    events: list[Event] = []
    for cohort in cohorts:
        for name in cohort.clusters:
            member, found = channel.clusters[name], evidence.get(name)
            if member.moved:
                events += _observe(
                    name, member, found if found and found.time >= member.moved else None, cohort, now
                )
    for cohort in cohorts:
        failed = [name for name in cohort.clusters if channel.clusters[name].failure]
        if len(failed) > cohort.tolerance:
            channel.phase = "halted"
            why = channel.clusters[failed[0]].failure
            channel.reason = f"{join_names(failed)} failed in wave {cohort.wave.name}: {why}"
            events.append(Event("halted", "", channel.reason))
            if undo:
                channel, returns = roll_back(channel, channel.reason)
                events += returns
            return channel, events
    if cohort_now := current(channel, cohorts):
        return channel, events + _move(channel, cohort_now, now)
    channel.phase = "finished"
    channel.finished = [*(v for v in channel.finished if v != channel.target), channel.target][-_REMEMBERED:]
    return channel, [*events, Event("finished", "", channel.target)]


def _observe(
    name: str, member: Member, found: Evidence | None, cohort: Cohort, now: datetime
) -> Iterator[Event]:
    assert member.moved
    proof = f"{found.source} at {stamp(found.time)}" if found else ""
    if found and found.state == "failed":
        if not member.failure:
            member.failure, member.soaking, member.done = found.detail or "failed", None, False
            yield Event("failed", name, f"{member.failure} ({proof})")
        return
    if member.done:
        return
    if found and found.state == "ready":
        if member.soaking and found.last_failed and found.last_failed > member.soaking:
            member.soaking = None
        started = member.soaking is None
        member.failure, member.soaking = None, member.soaking or now
        checked_since = found.checked is not None and found.checked > member.soaking
        member.done = not cohort.soak or (checked_since and now >= member.soaking + cohort.soak)
        if member.done or started:
            yield Event("passed" if member.done else "soaking", name, f"ready on {member.release} ({proof})")
        return
    due = (member.soaking + cohort.soak if member.soaking else member.moved) + cohort.deadline
    if now > due and not member.failure:
        why = found.detail if found else "no current report"
        member.failure, member.soaking = f"not ready within {cohort.wave.deadline}: {why}", None
        yield Event("failed", name, member.failure)


def current(channel: Channel, cohorts: Sequence[Cohort]) -> Cohort | None:
    """The first wave that is not through. Tolerated failures count, but not if nothing has passed."""
    for cohort in cohorts:
        members = [channel.clusters[name] for name in cohort.clusters]
        if members and not (all(m.done or m.failure for m in members) and any(m.done for m in members)):
            return cohort
    return None


def under_way(channel: Channel, cohort: Cohort) -> list[str]:
    """A soaking cluster still holds its slot."""
    return [
        name
        for name in cohort.clusters
        if (m := channel.clusters[name]).moved and not m.done and not m.failure
    ]


def waiting(channel: Channel, cohort: Cohort) -> list[str]:
    return [name for name in cohort.clusters if not (m := channel.clusters[name]).moved and not m.done]


def needs_approval(channel: Channel, cohort: Cohort) -> bool:
    return cohort.wave.approval and cohort.wave.name not in channel.approved


def _move(channel: Channel, cohort: Cohort, now: datetime) -> list[Event]:
    if needs_approval(channel, cohort) or cohort.opens(now) > now:
        return []
    events = []
    for name in waiting(channel, cohort)[: max(0, cohort.concurrency - len(under_way(channel, cohort)))]:
        previous = channel.clusters[name].release
        channel.clusters[name] = Member(release=channel.target, previous=previous, moved=now)
        events.append(Event("moved", name, f"{previous} -> {channel.target} in wave {cohort.wave.name}"))
    return events


def roll_back(channel: Channel, reason: str) -> tuple[Channel, list[Event]]:
    bad = channel.target
    # On the way back to a release that has finished before, only this rollout's own moves are undone.
    proven = channel.phase != "finished" and bad == channel.finished[-1]
    finished = [version for version in channel.finished if proven or version != bad]
    clusters, events = {}, [Event("rolled-back", "", f"{bad}: {reason}")]
    for name, member in channel.clusters.items():
        # One that joined later has no earlier release, and takes the channel's.
        earlier = member.previous if member.previous and member.previous != bad else finished[-1]
        clusters[name] = Member(release=member.release)
        if member.release == bad != earlier:
            clusters[name] = Member(release=earlier, returned=bad)
            events.append(Event("returned", name, f"{bad} -> {earlier}"))
    held = channel.held if proven else [*channel.held, bad]
    return Channel(
        target=finished[-1],
        phase="rolled-back",
        reason=reason,
        finished=finished,
        held=held,
        clusters=clusters,
    ), events


def reopened(channel: Channel, cohorts: Sequence[Cohort]) -> Channel:
    """A cluster that was skipped or retired, and no longer is, still gets the release in its wave."""
    behind = any(
        channel.clusters[name].release != channel.target for cohort in cohorts for name in cohort.clusters
    )
    if channel.phase != "finished" or not behind:
        return channel
    clusters = {
        name: Member(release=m.release, done=m.release == channel.target)
        for name, m in channel.clusters.items()
    }
    return channel.model_copy(update={"phase": "running", "clusters": clusters})


def only_steps(before: Channel | None, after: Channel) -> bool:
    """Whether another step would work all of the change out again: nobody acted, and nothing halted."""
    if not before or (before.target, before.approved, before.held) != (
        after.target,
        after.approved,
        after.held,
    ):
        return False
    return before.phase == after.phase or {before.phase, after.phase} == {"running", "finished"}


def unrecorded(before: Channel | None, after: Channel, recorded: Sequence[Event]) -> Iterator[Event]:
    """What an earlier run wrote to the state, and never committed."""
    known = {(event.kind, event.cluster) for event in recorded}
    if (
        (not before or before.target != after.target)
        and after.phase != "rolled-back"
        and ("promoted", "") not in known
    ):
        yield Event("promoted", "", f"{after.target}, by an earlier run")
    for name, member in after.clusters.items():
        was = before.clusters.get(name) if before else None
        kind = "returned" if member.returned else "moved"
        origin = member.returned or member.previous
        if origin and (not was or was.release != member.release) and (kind, name) not in known:
            yield Event(kind, name, f"{origin} -> {member.release}, by an earlier run")
