"""What people do to a rollout."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from stackgen.base.errors import InputError, RefusedError, suggest
from stackgen.features.rollout.decide import Event, needs_approval, roll_back
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member

Outcome = tuple[Channel, list[Event]]


def promote(channel: Channel | None, version: str, *, again: bool) -> Outcome:
    """No cluster moves. Whatever was under way starts again from the first wave."""
    if channel is None:
        return Channel(target=version, phase="finished", finished=[version]), [
            Event("promoted", "", f"{version}, the channel's first")
        ]
    if version in channel.held and not again:
        raise RefusedError(
            f"{version} was rolled back, and is held", hint="release a fix, or pass --force to try it again"
        )
    if version == channel.target and channel.phase != "rolled-back":
        return channel, []
    proven = version == channel.finished[-1]  # so the clusters that never left it have nothing to show
    clusters = {
        name: Member(release=m.release, done=proven and m.release == version)
        for name, m in channel.clusters.items()
    }
    held = [other for other in channel.held if other != version]
    promoted = Channel(
        target=version, phase="running", finished=channel.finished, held=held, clusters=clusters
    )
    return promoted, [Event("promoted", "", f"{channel.target} -> {version}")]


def approve(channel: Channel, cohorts: Sequence[Cohort], wave: str | None) -> Outcome:
    """By default the next wave that asks for it. An approval ends with its rollout."""
    _require(channel, "approve", "running", "paused", "halted")
    gates = [cohort.wave.name for cohort in cohorts if cohort.wave.approval]
    if wave and wave not in gates:
        raise InputError(f"there is no wave '{wave}' that needs approval", hint=suggest(wave, gates))
    wave = wave or next((c.wave.name for c in cohorts if c.clusters and needs_approval(channel, c)), None)
    if not wave or wave in channel.approved:
        return channel, []
    return channel.model_copy(update={"approved": [*channel.approved, wave]}), [
        Event("approved", "", f"wave {wave} for {channel.target}")
    ]


def pause(channel: Channel) -> Outcome:
    _require(channel, "pause", "running", "paused")
    events = [Event("paused", "", channel.target)] if channel.phase == "running" else []
    return channel.model_copy(update={"phase": "paused"}), events


def resume(channel: Channel, now: datetime) -> Outcome:
    """Nobody was watching, so the clusters under way get a new deadline and a new soak."""
    _require(channel, "resume", "running", "paused", "halted")
    if channel.phase == "running":
        return channel, []
    clusters = {
        name: Member(release=m.release, previous=m.previous, moved=now) if m.moved and not m.done else m
        for name, m in channel.clusters.items()
    }
    return channel.model_copy(update={"phase": "running", "reason": None, "clusters": clusters}), [
        Event("resumed", "", channel.target)
    ]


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
