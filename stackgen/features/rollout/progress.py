"""Which release a channel's progress is for, and where each cluster goes if that release is bad."""

from __future__ import annotations

from collections.abc import Sequence

from stackgen.features.rollout.events import Event
from stackgen.features.rollout.waves import Cohort
from stackgen.model.inputs.rollout import Channel, Member


def for_target(channel: Channel) -> Channel:
    """Returns the channel without progress that is for another release, as a merge or a revert can leave."""
    stale = [
        name
        for name, member in channel.clusters.items()
        if (member.toward or member.release) != channel.target and (member.moved or member.done)
    ]
    fresh = restarted(channel, stale)
    return channel.model_copy(
        update={
            "clusters": channel.clusters | fresh,
            # An approval that names no release is from an older stackgen, and was for that progress.
            "approved": [each for each in channel.approved if "@" in each or not stale],
            "phase": "running"
            if channel.phase == "finished" and channel.target != channel.finished[-1]
            else channel.phase,
        }
    )


def is_approved(channel: Channel, wave: str) -> bool:
    return not {wave, f"{wave}@{channel.target}"}.isdisjoint(channel.approved)


def restarted(channel: Channel, names: Sequence[str]) -> dict[str, Member]:
    """Returns these members with no progress. One whose release didn't pass remembers the last that did."""
    moved = [member for member in channel.clusters.values() if member.moved]
    passed = {m.release for m in moved if m.done} - {m.release for m in moved if m.failure} - {*channel.held}

    def last_good(member: Member) -> str | None:
        if member.release in channel.finished or (member.release in passed and member.done):
            return None
        return member.last_good or (None if member.release in passed else member.previous)

    return {
        name: Member(release=m.release, wave=m.wave, last_good=last_good(m), watching=_still_watched(m))
        for name in names
        for m in [channel.clusters[name]]
    }


def _still_watched(member: Member) -> str | None:
    """Until a cluster has passed, what the release may have broken there is the next release's to mend."""
    return None if member.done else member.watching


def with_waves(channel: Channel, cohorts: Sequence[Cohort]) -> Channel:
    """Returns a copy in which each member has its wave, so that a later step sees if it falls out."""
    waves = {name: cohort.wave.name for cohort in cohorts for name in cohort.clusters}
    clusters = {
        name: member.model_copy(update={"wave": member.wave or waves.get(name)})
        for name, member in channel.clusters.items()
    }
    return channel.model_copy(update={"clusters": clusters})


def reopened(channel: Channel, cohorts: Sequence[Cohort]) -> Channel:
    """Runs a finished rollout again for a cluster that was skipped or retired, and no longer is."""
    behind = any(
        channel.target not in (channel.clusters[name].release, channel.clusters[name].toward)
        for cohort in cohorts
        for name in cohort.clusters
    )
    if channel.phase != "finished" or not behind:
        return channel
    clusters = {
        name: m.model_copy(
            update={"moved": None, "soaking": None, "failure": None, "done": m.release == channel.target}
        )
        for name, m in channel.clusters.items()
        if not m.toward  # it failed at a stop, and goes on only once it has passed there
    }
    return channel.model_copy(update={"phase": "running", "clusters": channel.clusters | clusters})


def roll_back(channel: Channel, reason: str) -> tuple[Channel, list[Event]]:
    """Takes every cluster off the target, and off any earlier release that didn't pass."""
    bad = channel.target
    # On the way back to a release that has finished before, only this rollout's own moves are undone.
    proven = channel.phase != "finished" and bad == channel.finished[-1]
    after = Channel(
        target=bad,
        phase="rolled-back",
        reason=reason,
        finished=[version for version in channel.finished if proven or version != bad],
        held=channel.held if proven else [*(version for version in channel.held if version != bad), bad],
    )
    after.target, events = after.finished[-1], [Event("rolled-back", "", f"{bad}: {reason}")]
    for name, member in channel.clusters.items():
        moved = (member.toward or member.release) == bad and member.moved
        leaves = member.last_good or member.release in after.held or moved
        after.clusters[name] = _returned(member, after) if leaves else Member(release=member.release)
        events += _return_event(name, after.clusters[name])
    return after, events


def without_held(channel: Channel) -> tuple[Channel, list[Event]]:
    """Returns the clusters that are on a held release, where a stale step that was merged can put them."""
    returned = {
        name: _returned(member, channel).model_copy(update={"wave": member.wave})
        for name, member in channel.clusters.items()
        if member.release in channel.held and member.release != channel.target
    }
    events = [event for name, member in returned.items() for event in _return_event(name, member)]
    return channel.model_copy(update={"clusters": channel.clusters | returned}), events


def _returned(member: Member, channel: Channel) -> Member:
    earlier = member.last_good or member.previous
    if not earlier or earlier in channel.held:  # one that joined later has none, and takes the channel's
        earlier = channel.finished[-1]
    if earlier == member.release:
        return Member(release=earlier)
    return Member(
        release=earlier,
        returned=member.release,
        added=member.added if member.previous else [],
        watching=_still_watched(member),
    )


def _return_event(name: str, member: Member) -> list[Event]:
    return [Event("returned", name, f"{member.returned} -> {member.release}")] if member.returned else []
