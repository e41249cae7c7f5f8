"""The clusters whose output is behind a rollout's state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from stackgen.adapters.git.checkout import Checkout, literal
from stackgen.base.errors import Problems
from stackgen.compiler.resolve.management import releases_in_use
from stackgen.features.rollout.decide import Event
from stackgen.features.rollout.subscribers import Subscription
from stackgen.model.layout import STATE_FILE, split_path
from stackgen.output.folder import ClusterFolder
from stackgen.output.render import Rendering
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state, rendered_choice
from stackgen.output.state.previous import read_cluster_state

Decision = list[tuple[Subscription, list[Event]]]
"""Each channel as it is to be, and what happened to it."""


def stale_clusters(command: str, decision: Decision, rendering: Rendering) -> list[str]:
    found = _Found(rendering)
    hubs = () if command == "rollout pause" else _hubs_due(decision, rendering, found)
    return list(dict.fromkeys([*_subscribers_due(command, decision, rendering, found), *hubs]))


def _subscribers_due(command: str, decision: Decision, rendering: Rendering, found: _Found) -> list[str]:
    """The subscribers whose output is on another release than the state, or is not committed."""
    due = set()
    for subscription, _ in decision if command in ("rollout step", "rollout rollback") else ():
        for name, member in subscription.channel.clusters.items():
            if command == "rollout rollback" and not member.returned:
                continue
            if name not in rendering.compiler.fleet.clusters:
                continue
            folder = rendering.compiler.fleet.clusters[name].folder
            releases = {rendered_choice(x, subscription.stack).get("release") for x in found.states(folder)}
            if releases != {member.release} or (folder in found.dirty and (member.moved or member.returned)):
                due.add(name)
    return sorted(due)


class _Found:
    """The output as a run that was cut short may have left it: half written, or not committed."""

    def __init__(self, rendering: Rendering) -> None:
        self._output = rendering.output
        self.dirty: set[str] = set()
        if checkout := rendering.checkout:
            prefix = checkout.relative(rendering.output)
            self.dirty = {split_path(p.removeprefix(prefix))[0] for p in _uncommitted(checkout, [prefix])}
        self._committed = rendering.history.committed(self.dirty)

    def states(self, folder: str) -> Iterator[ClusterState | None]:
        """The working copy's, and HEAD's if that may differ. A half-written folder holds no release."""
        state = read_cluster_state(self._output, folder)
        yield None if ClusterFolder(self._output, folder).is_unfinished() else state
        if folder in self.dirty:
            yield parse_cluster_state(self._committed.get(folder, b""), f"{folder}/{STATE_FILE}")


def _hubs_due(decision: Decision, rendering: Rendering, found: _Found) -> Iterable[str]:
    """The hubs whose output holds other releases of these stacks than their spokes need."""
    fleet, stacks = rendering.compiler.fleet, {subscription.stack for subscription, _ in decision}
    for name in sorted(fleet.hubs.keys() & fleet.clusters.keys()):
        wanted = releases_in_use(
            fleet, fleet.hubs[name], rendering.compiler.resolver.scopes.layering, Problems()
        )
        for state in found.states(name):
            held = {x["serves"] for x in state["addons"].values() if "serves" in x} if state else set()
            if any(title.partition("/")[0] in stacks for title in held ^ {stack.title for stack in wanted}):
                yield name
                break


def _uncommitted(checkout: Checkout, paths: Iterable[str]) -> set[str]:
    if not (specs := [*map(literal, paths)]):
        return set()
    return {
        entry[3:]
        for entry in checkout.fields(
            "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", *specs
        )
    }
