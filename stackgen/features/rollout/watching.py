"""What a move writes down of a cluster's addons: those that it adds, and those that it answers for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from stackgen.features.rollout.evidence import fingerprint
from stackgen.model.fleet import Fleet
from stackgen.model.inputs.rollout import Member
from stackgen.model.plan import AddonPlan, ClusterPlan
from stackgen.output.change import Sides


class MovedAddon(NamedTuple):
    old: str | None  # digest
    new: str
    stacks: frozenset[str]


def moved_addons(fleet: Fleet, sides: Sides) -> dict[str, MovedAddon]:
    """Returns a cluster's addons across a render, without tenants' own, for which no release answers."""
    if not sides.new or not sides.plan:
        return {}
    old, plans = sides.old["addons"] if sides.old else {}, sides.plan.addons
    return {
        name: MovedAddon(
            old[name]["digest"] if name in old else None,
            addon["digest"],
            _stacks(plans[name], sides.plan),
        )
        for name, addon in sides.new["addons"].items()
        if plans[name].stack or not fleet.tenant_of(plans[name].mark.file)
    }


def _stacks(addon: AddonPlan, cluster: ClusterPlan) -> frozenset[str]:
    """Returns the cluster's stacks that have the addon. Several do if it is of a base that they share."""
    return frozenset(name for name in cluster.stacks if addon.home in (name, *cluster.bases[name]))


def after_move(
    member: Member,
    stack: str,
    addons: Mapping[str, MovedAddon],
    *,
    troubled: Collection[str],
    carried: Collection[str],
    rolling: Collection[str],
) -> Member:
    """Returns a member that has just moved, with the addons that it watches and those that were added.

    It doesn't watch what was `troubled` before, what is `carried` along, or the stacks of other rollouts
    that are `rolling` there.
    """
    earlier = (member.watching or "").split()

    def is_watched(name: str, addon: MovedAddon) -> bool:
        if stack not in addon.stacks and (name in carried or not addon.stacks.isdisjoint(rolling)):
            return False
        return addon.old != addon.new or name not in troubled or fingerprint(name, addon.new) in earlier

    watching = " ".join(fingerprint(name, x.new) for name, x in addons.items() if is_watched(name, x))
    added = [name for name, x in addons.items() if stack in x.stacks and not x.old and name not in carried]
    return member.model_copy(update={"watching": watching, "added": added})
