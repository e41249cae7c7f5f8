"""Which entries of `allowRemoval` still count.

A cluster's state lists the entries that it was last rendered with, and those are spent, used or not.
So no git history is read, and neither the way of merging nor the depth of a clone makes a difference.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from stackgen.model.fleet import Fleet
from stackgen.model.inputs.removals import Consent
from stackgen.model.inputs.rollout import Channel
from stackgen.model.loss import ConsentStatus, Loss
from stackgen.output.state.cluster_state import UNKNOWN, ClusterState


def mark_consents_used(state: ClusterState, cluster: str, fleet: Fleet) -> ClusterState:
    """Return the state with the present entries listed as spent.

    Only those that could cover a later loss are listed, so most removals leave no trace.
    """
    targets = _targets(cluster, state) if fleet.consents else ()
    spent = {
        consent.id
        for consent in fleet.consents
        if not consent.release and any(fnmatchcase(target, consent.target) for target in targets)
    }
    return {**state, "spent": sorted(spent)} if spent else state


def _targets(cluster: str, state: ClusterState) -> list[str]:
    return [f"{cluster}/{addon}" for addon in (*state["addons"], "*")]


def apply_consents(
    losses: Iterable[Loss], old: ClusterState | None, new: ClusterState | None, fleet: Fleet
) -> list[Loss]:
    """Return one cluster's losses, each with the consent that it has."""
    if not old or UNKNOWN in old.get("spent", ()):
        return [replace(loss, consent=loss.consent._replace(forgotten=True)) for loss in losses]
    moves = dict(_moves(old, new, fleet))

    def counts(consent: Consent) -> bool:
        return consent.id not in (moves[consent.release].spent if consent.release else old.get("spent", ()))

    def judged(loss: Loss) -> Loss:
        if loss.consent.state != "needed" or loss.target not in _targets(loss.cluster, old):
            return loss
        matching = [
            consent
            for consent in fleet.consents
            if fnmatchcase(loss.target, consent.target) and consent.release in ("", *moves)
        ]
        if given := next(filter(counts, matching), None):
            return replace(loss, consent=ConsentStatus("given", given))
        return replace(
            loss, consent=ConsentStatus("needed", None, next(iter(matching), None), next(iter(moves), ""))
        )

    return [*map(judged, losses)]


def _moves(old: ClusterState, new: ClusterState | None, fleet: Fleet) -> Iterator[tuple[str, Channel]]:
    """Yield the releases that rollouts take the cluster forward to in this render."""
    for stack, now in new.get("stacks", {}).items() if new else ():
        was = old.get("stacks", {}).get(stack, {})
        channel = fleet.states[stack].channels.get(now.get("channel", "")) if stack in fleet.states else None
        if (
            channel
            and channel.phase != "rolled-back"
            and was.get("channel") == now["channel"]
            and was.get("release") != now["release"]
            and (
                now["release"] == channel.target
                or any(x.toward and x.release == now["release"] for x in channel.clusters.values())
            )
        ):
            yield f"{stack}/{channel.target}", channel


def mark_channel_consents_used(stack: str, before: Channel | None, after: Channel, fleet: Fleet) -> Channel:
    """Return `after` with the entries for a release that it left as spent, so a retry needs new consent."""
    if not before:
        return after
    left = after.target != before.target or after.phase == "rolled-back" != before.phase
    spent = {
        consent.id
        for consent in fleet.consents
        if consent.id in before.spent or (left and consent.release == f"{stack}/{before.target}")
    }
    return after.model_copy(update={"spent": sorted(spent)})
