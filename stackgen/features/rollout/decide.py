"""One step of a rollout."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime

from stackgen.base.errors import join_names
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.progress import is_approved, reopened, roll_back, with_waves, without_held
from stackgen.features.rollout.trial import Evidence, is_under_way, observe
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member

_REMEMBERED = 10


def step(
    channel: Channel,
    cohorts: Sequence[Cohort],
    evidence: Mapping[str, Evidence],
    now: datetime,
    *,
    undo: bool,
    fallen: Mapping[str, str] = {},
    moves: bool = True,
    stop_for: Callable[[str, str], str | None] = lambda *_: None,
) -> tuple[Channel, list[Event]]:
    """Returns the next state, and what happened. With `undo`, too many failures roll back instead of halting.

    `fallen` says how each cluster fell out of its wave. Without `moves`, it only observes and halts.
    `stop_for` gives, for a cluster and its release, the one that it must run before the target.
    """
    channel, events = reopened(channel, cohorts), list[Event]()
    if moves and channel.phase in ("running", "rolled-back"):
        channel, events = without_held(channel)
    if channel.phase != "running":
        return channel, events
    channel = with_waves(channel, cohorts)
    for cohort in cohorts:
        for name in cohort.clusters:
            member, found = channel.clusters[name], evidence.get(name)
            if member.moved:
                events += observe(name, member, member.release, found, cohort, now)
            if member.done and member.toward:
                channel.clusters[name] = Member(release=member.release, wave=member.wave)
    if halt := _reason_to_halt(channel, cohorts, fallen):
        channel.phase, channel.reason = "halted", halt
        for name in fallen:
            channel.clusters[name].wave = None  # so that `resume` takes it as it then is
        events.append(Event("halted", "", halt))
        if undo and any(len(_failed(channel, x, unrelated=False)) > x.tolerance for x in cohorts):
            channel, returns = roll_back(channel, halt)
            events += returns
        return channel, events
    if not moves:
        return channel, events
    if cohort_now := current(channel, cohorts):
        return channel, events + _move(channel, cohort_now, now, stop_for)
    channel.phase = "finished"
    channel.finished = [*(v for v in channel.finished if v != channel.target), channel.target][-_REMEMBERED:]
    for member in channel.clusters.values():
        member.wave = member.watching = None
    return channel, [*events, Event("finished", "", channel.target)]


def _failed(channel: Channel, cohort: Cohort, *, unrelated: bool) -> list[str]:
    members = ((name, channel.clusters[name]) for name in cohort.clusters)
    return [name for name, member in members if member.failure and (unrelated or not member.unrelated)]


def _reason_to_halt(channel: Channel, cohorts: Sequence[Cohort], fallen: Mapping[str, str]) -> str | None:
    for cohort in cohorts:
        if len(failed := _failed(channel, cohort, unrelated=True)) > cohort.tolerance:
            why = channel.clusters[failed[0]].failure
            return f"{join_names(failed)} failed in wave {cohort.wave.name}: {why}"
    if fallen:
        how = next(iter(fallen.values()))
        return f"{join_names([name for name in fallen if fallen[name] == how])} fell out: {how}"
    if channel.target in channel.held:
        return f"{channel.target} was rolled back, and is held; only `promote --force` tries it again"
    return None


def current(channel: Channel, cohorts: Sequence[Cohort]) -> Cohort | None:
    """Returns the first wave that is not through. Tolerated failures count, if some cluster has passed."""
    for cohort in cohorts:
        members = [channel.clusters[name] for name in cohort.clusters]
        if members and not (all(m.done or m.failure for m in members) and any(m.done for m in members)):
            return cohort
    return None


def under_way(channel: Channel, cohort: Cohort) -> list[str]:
    """Lists the clusters of a wave that are moving or soaking."""
    return [name for name in cohort.clusters if is_under_way(channel.clusters[name])]


def waiting(channel: Channel, cohort: Cohort) -> list[str]:
    return [name for name in cohort.clusters if not (m := channel.clusters[name]).moved and not m.done]


def needs_approval(channel: Channel, cohort: Cohort) -> bool:
    return cohort.wave.approval and not is_approved(channel, cohort.wave.name)


def _move(
    channel: Channel, cohort: Cohort, now: datetime, stop_for: Callable[[str, str], str | None]
) -> list[Event]:
    if needs_approval(channel, cohort):
        return []
    events, free = [], [name for name in waiting(channel, cohort) if cohort.opens(now, name) <= now]
    for name in free[: max(0, cohort.concurrency - len(under_way(channel, cohort)))]:
        member = channel.clusters[name]
        previous, stop = member.release, stop_for(name, member.release)
        channel.clusters[name] = Member(
            release=stop or channel.target,
            toward=stop and channel.target,
            wave=member.wave,
            previous=previous,
            last_good=member.last_good,
            moved=now,
            watching=member.watching,
        )
        detail = f"{previous} -> {stop or channel.target} in wave {cohort.wave.name}"
        events.append(Event("moved", name, f"{detail}, on its way to {channel.target}" if stop else detail))
    return events


def only_steps(before: Channel | None, after: Channel) -> bool:
    """Tells whether another step would work the change out again: nobody acted, and nothing halted."""
    if not before or (before.target, before.approved, before.held) != (
        after.target,
        after.approved,
        after.held,
    ):
        return False
    return before.phase == after.phase or {before.phase, after.phase} == {"running", "finished"}


def unrecorded(before: Channel | None, after: Channel, recorded: Sequence[Event]) -> Iterator[Event]:
    """Yields what an earlier run wrote to the state, and never committed."""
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
        origin = member.returned or (member.moved and member.previous)
        if origin and (not was or was.release != member.release) and (kind, name) not in known:
            yield Event(kind, name, f"{origin} -> {member.release}, by an earlier run")
