"""Removals that should be two commits, because Flux deletes without regard to `dependsOn`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stackgen.base.errors import join_names
from stackgen.output.guard.objects import Hazard, move_hazards
from stackgen.output.guard.renames import under_new_names
from stackgen.output.state.cluster_state import ClusterState


def order_hazards(
    old: ClusterState, new: ClusterState, kinds: Sequence[str], *, staged: bool
) -> Iterator[Hazard]:
    """Yield each addon or manifest that goes out of order, with what may happen and what to do first.

    A `staged` rollout delivers the removals of addons in order.
    """
    old = under_new_names(old, new)
    yield from move_hazards(old, new, kinds)
    before, after = old["addons"], new["addons"]
    offered = {capability for addon in after.values() for capability in addon.get("provides", ())}
    going = [name for name, addon in before.items() if name not in after and not addon.get("orphan")]
    for name in () if staged else going:
        with_it = [x for x in going if name in before[x].get("dependsOn", []) + before[x].get("after", [])]
        then = f"first, and {name} once that has reached the cluster"
        if others := join_names(with_it):
            message = f"it is removed together with {others}, whose objects may hang on finalizers"
            yield name, message, f"remove {others} {then}"
        staying = [x for x in after if x in before and name in before[x].get("dependsOn", ())]
        if (others := join_names(staying)) and offered.isdisjoint(before[name].get("provides", ())):
            message = f"it may be uninstalled from under {others}, which depended on it until this change"
            yield name, message, f"drop the dependsOn of {others} {then}"
