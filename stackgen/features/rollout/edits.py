"""A decision as an edit: the new state, and the clusters that it moves."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, StackgenError, join_names
from stackgen.features.rollout.carried import Carried, Pending, as_rendered
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.exemptions import is_exempt
from stackgen.features.rollout.record import recorded
from stackgen.features.rollout.stale_clusters import Decision, Renders, Written, stale_clusters
from stackgen.features.rollout.subscribers import Subscribers, Subscription
from stackgen.features.rollout.watching import after_move, moved_addons
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import RolloutState, state_file
from stackgen.model.loss import Loss
from stackgen.output.changeset import ChangeSet, compare
from stackgen.output.disk_folder import DiskFolder
from stackgen.output.edit import Edit
from stackgen.output.enforce import enforce
from stackgen.output.guard.allow_removal import mark_channel_consents_used
from stackgen.output.workspace import Workspace
from stackgen.yamlio.documents import dump_rollouts

Troubled = Callable[[Collection[str]], Mapping[str, Collection[str]]]
"""This gives, by cluster, the addons that are not well before it moves."""


class Command(NamedTuple):
    name: str  # as commits record it
    renders: Renders
    urgent: bool = False  # it works even while some of the inputs are broken


@dataclass(frozen=True, kw_only=True)
class RolloutEdit(Edit):
    events: list[tuple[str, Event]]  # by `stack/channel`
    statuses: list[dict[str, Any]]
    # What kept some rollouts from moving, by `stack/channel`; the command ends with these errors.
    errors: dict[str, StackgenError] = field(default_factory=dict)


@dataclass(frozen=True)
class Editor:
    """Carries out one command's decisions in one workspace."""

    work: Workspace
    subscribers: Subscribers
    command: Command
    written: Written
    carried: Carried

    def changes(self, decision: Decision, held_back: Collection[str] = ()) -> ChangeSet:
        """Renders the clusters that a decision moves, but none for the rollouts that are `held_back`.

        It raises if one has errors, or if a guard refuses.
        """
        work, fleet = self.work, decided(self.work.compiler.fleet, decision)
        delivered = [(each, events) for each, events in decision if str(each) not in held_back]
        if fleet.rollout.is_staged:
            stale = self._promoted(decision)
        else:
            stale = stale_clusters(self.command.renders, delivered, work.compiler.using(fleet), self.written)
        if fleet.spoilt and any(event.kind == "returned" for _, events in delivered for event in events):
            raise InputError.of(fleet.spoilt)
        if broken := [name for name in stale if name not in fleet.clusters]:
            raise InputError.of(x for x in self.subscribers.errors if x.cluster in ("", *broken))
        changes = compare(
            work.compiler.using(as_rendered(work, fleet, stale, but=[str(each) for each, _ in delivered])),
            work.baseline,
            work.reporter,
            only=stale,
            deep=work.options.deep,
            review=lambda _, sides: moved_addons(fleet, sides),
        )
        if not work.options.skip_waves:
            self.carried.refuse_strict(stale)
        for change in changes.clusters:
            change.subscribed = []  # that was just seen to, over the whole fleet
        enforce(changes, work.options, self._exempt(decision, fleet))
        return changes

    def edit(
        self, decision: Decision, changes: ChangeSet, now: datetime, troubled: Troubled = lambda *_: {}
    ) -> RolloutEdit:
        """Returns the edit that writes a decision, and the `changes` that were rendered for it."""
        work, subscribers, before = self.work, self.subscribers, self.work.compiler.fleet
        pending = self.carried.on([x.cluster for x in changes.clusters if x.status != "removed"])
        decision = [*self._with_carried([*self._watching(decision, changes, pending, troubled)], pending)]
        fleet = decided(before, decision)
        changes.warnings.add(replace(problem, warning=True) for problem in work.compiler.problems)
        edit = RolloutEdit(
            changes=changes,
            files={
                state_file(stack): dump_rollouts(state)
                for stack, state in fleet.states.items()
                if state != before.states.get(stack)
            },
            exempt=self._exempt(decision, fleet),
            events=[(str(s), event) for s, happened in decision for event in happened],
            statuses=[
                subscribers.status(subscribers.subscription(s.stack, s.name, s.channel), now)
                for s, _ in decision
                if not fleet.rollout.is_staged
            ],
        )
        return recorded(edit, work, self.command.name, decision)

    def _promoted(self, decision: Decision) -> list[str]:
        """Lists the subscribers and their hubs, as far as their output is here and not on another branch."""
        clusters = self.work.compiler.fleet.clusters
        names = {name for each, _ in decision for name in each.following}
        names |= {hub for name in names if (hub := clusters[name].hub) in clusters}
        return sorted(x for x in names if DiskFolder(self.work.output, clusters[x].folder).has_state())

    def _exempt(self, decision: Decision, fleet: Fleet) -> Callable[[Loss], bool]:
        return lambda loss: is_exempt(loss, decision, self.work.compiler.fleet.states, fleet)

    def _watching(
        self, decision: Decision, changes: ChangeSet, pending: Mapping[str, Pending], troubled: Troubled
    ) -> Iterator[tuple[Subscription, list[Event]]]:
        """Yields the decision, with what each cluster that moves is to watch."""
        addons = {change.cluster: change.review for change in changes.clusters if change.status != "removed"}
        moving = {event.cluster for _, events in decision for event in events if event.kind == "moved"}
        unwell = troubled(moving) if moving else {}
        states = decided(self.work.compiler.fleet, decision).states
        unfinished = [(s, x) for s in states for x in states[s].channels.values() if x.phase != "finished"]
        for each, events in decision:
            members = dict(each.channel.clusters)
            for name in (event.cluster for event in events if event.kind == "moved"):
                members[name] = after_move(
                    members[name],
                    each.stack,
                    addons[name],
                    troubled=unwell.get(name, ()),
                    carried=pending[name].changed if name in pending else (),
                    rolling=[s for s, x in unfinished if name in x.clusters and x.clusters[name].moved],
                )
            yield replace(each, channel=each.channel.model_copy(update={"clusters": members})), events

    def _with_carried(
        self, decision: Decision, pending: Mapping[str, Pending]
    ) -> Iterator[tuple[Subscription, list[Event]]]:
        """Yields the decision, with an event for each cluster that gets more than a release."""
        owners = {event.cluster: each for each, events in decision for event in events}
        for each, events in decision:
            carried = [
                Event("carried", name, f"a change to {join_names(x.changed, 6)} that is in no release")
                for name, x in pending.items()
                if x.changed and owners.get(name, decision[0][0]) is each
            ]
            yield each, [*events, *carried]


def decided(fleet: Fleet, decision: Decision) -> Fleet:
    """Returns the fleet with the decision's states."""
    states = dict(fleet.states)
    for each, _ in decision:
        channels = states.get(each.stack, RolloutState()).channels
        after = mark_channel_consents_used(each.stack, channels.get(each.name), each.channel, fleet)
        states[each.stack] = RolloutState(channels={**channels, each.name: after})
    return replace(fleet, states=states)
