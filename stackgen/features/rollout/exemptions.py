"""The losses that follow from a rollout itself, and so need no consent."""

from __future__ import annotations

from collections.abc import Mapping

from stackgen.features.rollout.stale_clusters import Decision
from stackgen.features.rollout.subscribers import Subscription
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import Channel, RolloutState
from stackgen.model.loss import Loss


def is_exempt(loss: Loss, decision: Decision, before: Mapping[str, RolloutState], fleet: Fleet) -> bool:
    if not loss.serves:
        return any(_added_by_bad_release(loss, subscription, fleet) for subscription, _ in decision)
    stack, _, version = loss.serves.partition("/")
    channels = before[stack].channels if stack in before else {}
    moves = [(channels[s.name], s.channel) for s, _ in decision if s.stack == stack and s.name in channels]
    known = any(version in (old.target, *old.finished, *_previous(old)) for old, _ in moves)
    return known and not any(_may_still_run(version, old, new) for old, new in moves)


def _previous(channel: Channel) -> set[str | None]:
    return {version for m in channel.clusters.values() for version in (m.previous, m.last_good, m.release)}


def _may_still_run(version: str, old: Channel, new: Channel) -> bool:
    """Tells whether some subscriber was not seen to leave the release, even if the new state forgets that."""
    stops = {name: member.release for name, member in old.clusters.items() if member.toward}
    passed = {
        name
        for name, member in (new.clusters.items() if new.target == old.target else ())
        if member.done or stops.get(name, "") == (member.previous if member.moved else member.release)
    }
    return any(version in member.unconfirmed for name, member in old.clusters.items() if name not in passed)


def _added_by_bad_release(loss: Loss, subscription: Subscription, fleet: Fleet) -> bool:
    member, releases = (
        subscription.channel.clusters.get(loss.cluster),
        fleet.releases.get(subscription.stack, {}),
    )
    if not member or member.returned not in releases or member.release not in releases:
        return False
    if member.added is not None:
        return loss.addon in member.added
    # An older stackgen made the move, and didn't write down what it added.
    addon = loss.family or loss.addon
    if any(addon in other.layer.addons for other in fleet.all_stacks if other.name != subscription.stack):
        return False
    bad, good = (releases[version].layer.addons.get(addon) for version in (member.returned, member.release))
    return bool(bad and (not good or (good.switches_off and not bad.switches_off)))
