"""A decision as an edit: the new state, and the clusters that it moves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from stackgen.features.rollout.decide import Event
from stackgen.features.rollout.exemptions import is_exempt
from stackgen.features.rollout.record import recorded
from stackgen.features.rollout.stale_clusters import Decision, Renders, Written, stale_clusters
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import RolloutState, state_file
from stackgen.output.changeset import compare
from stackgen.output.edit import Edit
from stackgen.output.guard.allow_removal import mark_channel_consents_used
from stackgen.output.workspace import Workspace
from stackgen.yamlio.documents import dump_state


class Command(NamedTuple):
    name: str  # as commits record it
    renders: Renders
    urgent: bool = False  # it works even while some cluster's inventory is broken


@dataclass(frozen=True, kw_only=True)
class RolloutEdit(Edit):
    events: list[tuple[str, Event]]  # by `stack/channel`
    statuses: list[dict[str, Any]]


def as_edit(
    work: Workspace, subscribers: Subscribers, command: Command, decision: Decision, now: datetime
) -> RolloutEdit:
    """Returns the edit that carries a decision out. It raises if a cluster that moves has errors."""
    before, fleet = work.compiler.fleet, _decided(work.compiler.fleet, decision)
    compiler = work.compiler.using(fleet)
    stale = stale_clusters(command.renders, decision, compiler, Written.read(work))
    edit = RolloutEdit(
        changes=compare(compiler, work.baseline, work.reporter, only=stale),
        files={state_file(s.stack): dump_state(fleet.states[s.stack]) for s, _ in decision},
        exempt=lambda loss: is_exempt(loss, decision, before.states, fleet),
        events=[(str(s), event) for s, happened in decision for event in happened],
        statuses=[
            subscribers.status(subscribers.subscription(s.stack, s.name, s.channel), now) for s, _ in decision
        ],
    )
    return recorded(edit, work, command.name, decision)


def _decided(fleet: Fleet, decision: Decision) -> Fleet:
    states = dict(fleet.states)
    for each, _ in decision:
        channels = states.get(each.stack, RolloutState()).channels
        after = mark_channel_consents_used(each.stack, channels.get(each.name), each.channel, fleet)
        states[each.stack] = RolloutState(channels={**channels, each.name: after})
    return replace(fleet, states=states)
