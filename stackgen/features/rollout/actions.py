"""What people do to a rollout."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from stackgen.base.errors import InputError, RefusedError, suggest
from stackgen.features.rollout.decide import current, needs_approval
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.progress import is_approved, restarted, roll_back
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member

Outcome = tuple[Channel, list[Event]]


def promote(channel: Channel | None, version: str, *, again: bool) -> Outcome:
    """Sets the target. No cluster moves, and whatever was under way starts again from the first wave."""
    if channel is None:
        return Channel(target=version, phase="finished", finished=[version]), [
            Event("promoted", "", f"{version}, the channel's first")
        ]
    if version in channel.held and not again:
        raise RefusedError(
            f"{version} was rolled back, and is held", hint="release a fix, or pass --force to try it again"
        )
    if version == channel.target and channel.phase != "rolled-back" and version not in channel.held:
        return channel, []
    clusters = restarted(channel, list(channel.clusters))
    for member in clusters.values():
        member.wave = None
        member.done = member.release == version == channel.finished[-1]  # it has nothing to show
    held = [other for other in channel.held if other != version]
    promoted = Channel(
        target=version, phase="running", finished=channel.finished, held=held, clusters=clusters
    )
    return promoted, [Event("promoted", "", f"{channel.target} -> {version}")]


def arrive(channel: Channel, events: list[Event]) -> Outcome:
    """Gives every subscriber the target at once, since under `scope: fleet` the output travels in waves."""
    finished = [*channel.finished, channel.target][: -1 if channel.finished[-1] == channel.target else None]
    arrived = Channel(
        target=channel.target, phase="finished", finished=finished, held=channel.held, spent=channel.spent
    )
    late = [Event("promoted", "", f"{channel.target}, for the rest")] if channel.phase != "finished" else []
    return arrived, events or late


def approve(channel: Channel, cohorts: Sequence[Cohort], wave: str | None) -> Outcome:
    """Approves a wave for the present target; by default the next wave that asks for it."""
    _require(channel, "approve", "running", "paused", "halted")
    gates = [cohort.wave.name for cohort in cohorts if cohort.wave.approval]
    if wave and wave not in gates:
        raise InputError(f"there is no wave '{wave}' that needs approval", hint=suggest(wave, gates))
    wave = wave or next((c.wave.name for c in cohorts if c.clusters and needs_approval(channel, c)), None)
    if not wave or is_approved(channel, wave):
        return channel, []
    names, working = [cohort.wave.name for cohort in cohorts], current(channel, cohorts)
    earlier = working.wave.name if working and working.wave.name in names[: names.index(wave)] else None
    until = f"; it starts once wave {earlier} has passed, which it has not yet" if earlier else ""
    approved = channel.model_copy(update={"approved": [*channel.approved, f"{wave}@{channel.target}"]})
    return approved, [Event("approved", "", f"wave {wave} for {channel.target}{until}")]


def pause(channel: Channel) -> Outcome:
    _require(channel, "pause", "running", "paused")
    events = [Event("paused", "", channel.target)] if channel.phase == "running" else []
    return channel.model_copy(update={"phase": "paused"}), events


def resume(channel: Channel, now: datetime) -> Outcome:
    """Goes on. Nobody was watching, so the clusters under way get a new deadline and a new soak."""
    _require(channel, "resume", "running", "paused", "halted")
    if channel.phase == "running":
        return channel, []
    clusters = {
        name: _afresh(m, now) if m.moved and not m.done else m for name, m in channel.clusters.items()
    }
    return channel.model_copy(update={"phase": "running", "reason": None, "clusters": clusters}), [
        Event("resumed", "", channel.target)
    ]


def _afresh(member: Member, now: datetime) -> Member:
    last_good = member.last_good or (member.previous if member.failure else None)
    cleared = {"soaking": None, "failure": None, "unrelated": False}
    return member.model_copy(update={**cleared, "moved": now, "last_good": last_good})


def rollback(channel: Channel) -> Outcome:
    if channel.phase == "rolled-back":
        return channel, []
    if channel.phase == "finished" and channel.finished == [channel.target]:
        raise InputError(
            f"{channel.target} is the only release that the channel has finished", hint="promote another"
        )
    return roll_back(channel, "by hand")


def _require(channel: Channel, verb: str, *phases: str) -> None:
    if channel.phase not in phases:
        raise InputError(
            f"there is nothing to {verb}: the rollout is {channel.phase}",
            hint="see `stackgen rollout status`",
        )
