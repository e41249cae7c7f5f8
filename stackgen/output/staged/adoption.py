"""A rollout's first state, which takes each cluster's branch as it is."""

from __future__ import annotations

from stackgen.model.fleet_rollout import ADOPTED, Edition, FleetRollout, Member
from stackgen.model.layout import cluster_of_branch, hub_of
from stackgen.output.staged.content import changed
from stackgen.output.staged.store import Store


def adopt(store: Store, serial: int) -> FleetRollout:
    """Returns a state in which no cluster has to move. Each is at the newest commit known to fit."""
    outputs, state = store.outputs, FleetRollout(branch=store.owner.branch, serial=serial)
    ours = {
        cluster_of_branch(branch): tip
        for branch, tip in store.tips.items()
        if tip.owner and tip.owner.output == store.owner.output
    }
    state.adopted = {name: tip.commit for name, tip in ours.items() if outputs.place(name, tip.commit)}
    outputs.adopted = dict(state.adopted)
    known = {
        source
        for source in {tip.source for tip in ours.values()}
        if source != ADOPTED and outputs.has(source)
    }
    for name in sorted(state.adopted):
        content = outputs.stored(name, ADOPTED)
        assert content
        sources = (outputs.tip, *known & {ours[name].source})
        alike = (commit for commit in sources if not changed(content, outputs.stored(name, commit)))
        edition = Edition(next(alike, ADOPTED))
        state.clusters[name] = Member(
            edition=edition, good=edition, hub=hub_of(content.folder), tree=ours[name].tree
        )
    needed = {
        x
        for name, member in state.clusters.items()
        if member.good.commit == ADOPTED
        for x in (name, member.hub)
    }
    state.adopted = {name: commit for name, commit in state.adopted.items() if name in needed}
    outputs.adopted = state.adopted
    return state
