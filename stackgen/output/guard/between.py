"""What a cluster loses between two stored outputs, for a rollout that compiles nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stackgen.base.tree import dig
from stackgen.model.loss import IMPOSSIBLE, Loss
from stackgen.output.guard.effects import Finding, addon_changes, deletion_effect
from stackgen.output.guard.impossible import bad_upgrades, changed_sides, skipped_minors
from stackgen.output.guard.machines import dropped_pools
from stackgen.output.guard.objects import object_losses
from stackgen.output.guard.renames import departure, under_new_names
from stackgen.output.state.cluster_state import AddonState, ClusterState


def losses_between(cluster: str, old: ClusterState, new: ClusterState, kinds: Sequence[str]) -> list[Loss]:
    """Lists the losses with no regard to consent, but for those that none can cover."""
    old, losses = under_new_names(old, new), []
    for name, before in old["addons"].items():
        if (after := new["addons"].get(name)) is None:
            losses.append(Loss(cluster, name, departure(name, old, new), deletion_effect(before)))
        elif after != before:
            found = (*addon_changes(before, after), *dropped_pools(before, after))
            losses += [Loss(cluster, name, *finding) for finding in found]
            refused = [*bad_upgrades(before, after), *_skipped_minors(before, after)]
            refused += changed_sides(before, after) if "link" in new else ()
            losses += [Loss(cluster, name, *finding, consent=IMPOSSIBLE) for finding in refused]
    return [*losses, *object_losses(cluster, old, new, kinds)]


def _skipped_minors(before: AddonState, after: AddonState) -> Iterator[Finding]:
    for chart, step in after.get("maxMinorSteps", {}).items():
        path = ("charts", chart, "version") if chart else ("version",)
        old, new = dig(before, *path), dig(after, *path)
        if old and new:
            yield from skipped_minors(before | {"version": old}, after | {"version": new}, step)
