"""The clusters whose output is behind a rollout's state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Flag, auto

from stackgen.adapters.git.queries import uncommitted
from stackgen.base.errors import Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.management import releases_in_use
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.subscribers import Subscription
from stackgen.model.layout import STATE_FILE, split_path
from stackgen.output.baseline import WorkingCopy
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state, rendered_choice
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace

Decision = list[tuple[Subscription, list[Event]]]
"""A decision has each channel as it is to be, and what happened to it."""


class Renders(Flag):
    """The stale clusters that a command brings up to date."""

    NOTHING = 0
    HUBS = auto()
    RETURNED = auto()  # the subscribers that a rollback has returned
    OTHERS = auto()


@dataclass(frozen=True)
class Written:
    """The output as a run that was cut short may have left it: half written, or not committed."""

    baseline: WorkingCopy
    dirty: set[str]
    committed: dict[str, bytes]

    @classmethod
    def read(cls, work: Workspace) -> Written:
        dirty = set()
        if checkout := work.checkout:
            prefix = checkout.relative(work.output)
            dirty = {split_path(path.removeprefix(prefix))[0] for path in uncommitted(checkout, [prefix])}
        return cls(work.baseline, dirty, work.baseline.history.committed(dirty))

    def states(self, folder: str) -> Iterator[ClusterState | None]:
        """Yields the working copy's state, and HEAD's if that may differ. A half-written folder has none."""
        state = read_cluster_state(self.baseline.output, folder)
        yield None if self.baseline.folder(folder).is_unfinished() else state
        if folder in self.dirty:
            yield parse_cluster_state(self.committed.get(folder, b""), f"{folder}/{STATE_FILE}")


def stale_clusters(renders: Renders, decision: Decision, compiler: Compiler, written: Written) -> list[str]:
    """Lists the clusters to render. `compiler` has the fleet with the decision made."""
    hubs = _stale_hubs(decision, compiler, written) if Renders.HUBS in renders else ()
    return list(
        dict.fromkeys([*sorted(set(_stale_subscribers(renders, decision, compiler, written))), *hubs])
    )


def _stale_subscribers(
    renders: Renders, decision: Decision, compiler: Compiler, written: Written
) -> Iterator[str]:
    """Yields the subscribers whose output is on another release than the state, or is not committed."""
    clusters = compiler.fleet.clusters
    for subscription, events in decision:
        yield from (event.cluster for event in events if event.kind == "moved")
        for name in subscription.following:
            member = subscription.channel.clusters[name]
            if (
                name not in clusters
                or (Renders.RETURNED if member.returned else Renders.OTHERS) not in renders
            ):
                continue
            folder = clusters[name].folder
            releases = {rendered_choice(x, subscription.stack).get("release") for x in written.states(folder)}
            if releases != {member.release} or (
                folder in written.dirty and (member.moved or member.returned)
            ):
                yield name


def _stale_hubs(decision: Decision, compiler: Compiler, written: Written) -> Iterable[str]:
    """Yields the hubs whose output holds other releases of these stacks than their spokes need."""
    fleet, stacks = compiler.fleet, {subscription.stack for subscription, _ in decision}
    for name in sorted(fleet.hubs.keys() & fleet.clusters.keys()):
        wanted = releases_in_use(fleet, fleet.hubs[name], compiler.resolver.scopes.layering, Problems())
        for state in written.states(name):
            held = {x["serves"] for x in state["addons"].values() if "serves" in x} if state else set()
            if any(title.partition("/")[0] in stacks for title in held ^ {stack.title for stack in wanted}):
                yield name
                break
