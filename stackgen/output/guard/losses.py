"""What a change takes from a cluster, and whether someone asked for that."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from stackgen.model.inputs.removals import ConsentStatus
from stackgen.model.plan import ClusterPlan
from stackgen.output.guard.effects import addon_changes, deletion_effect, replaced
from stackgen.output.guard.impossible import bad_upgrades, changed_sides
from stackgen.output.guard.renames import under_new_names
from stackgen.output.state.cluster_state import AddonState, ClusterState


@dataclass(frozen=True)
class Loss:
    cluster: str
    addon: str  # `*` for the cluster as a whole
    change: str
    effect: str
    consented: bool = False  # by a new `enabled: false`, or a new entry of `allowRemoval`
    remedy: str = ""  # what to do instead, if no consent can cover it
    family: str = ""  # the addon that it is an instance of
    serves: str = ""  # the release that a management addon was there for
    consent_status: ConsentStatus = field(default_factory=ConsentStatus)

    @property
    def target(self) -> str:
        return f"{self.cluster}/{self.addon}"

    @property
    def summary(self) -> str:
        """In plain words, with {where} for the clusters."""
        subject = "every addon" if self.addon == "*" else self.addon
        if self.effect.startswith("Flux uninstalls it"):
            return f"uninstalls {subject} from {{where}}"
        if "left running" in self.effect.partition(";")[0]:
            return f"leaves {subject} running, unmanaged, on {{where}}"
        if "uninstalls" in self.effect:
            return (
                f"uninstalls and reinstalls {subject} on {{where}}"
                if "again" in self.effect
                else f"uninstalls a release of {subject} from {{where}}"
            )
        return f"{'deletes objects of' if 'Flux' in self.effect else 'replaces'} {subject} on {{where}}"


def find_losses(old: ClusterState, new: ClusterState, plan: ClusterPlan) -> list[Loss]:
    cluster, old = plan.cluster.name, under_new_names(old, new)
    losses = []
    if old["root"] != new["root"]:
        losses += _new_root(cluster, old, new)
    for name, before in old["addons"].items():
        after = new["addons"].get(name)
        if fact := plan.waiting.get(name) or plan.waiting.get(before.get("instanceOf", name)):
            change = f"it is installed, and now waits for {fact}"
            remedy = "restore the fact; to remove the addon, set enabled: false"
            losses.append(Loss(cluster, name, change, "that is refused", remedy=remedy))
        elif after is None:
            losses.append(_removal(name, before, plan))
        elif after != before:
            losses += [Loss(cluster, name, change, effect) for change, effect in addon_changes(before, after)]
            refused = [*bad_upgrades(before, after), *(changed_sides(before, after) if plan.spoke else ())]
            losses += [
                Loss(cluster, name, change, effect, remedy=remedy) for change, effect, remedy in refused
            ]
    return losses + list(_swaps(old, new, plan))


def _new_root(cluster: str, old: ClusterState, new: ClusterState) -> list[Loss]:
    change = f"the root Kustomization {old['root']} becomes {new['root']}"
    if "link" not in old:
        return [Loss(cluster, "*", change, "addons wait for the new root until sync.yaml is applied again")]
    # The hub deletes a spoke's old root, which takes its addons with it.
    return [Loss(cluster, name, change, replaced(addon)) for name, addon in old["addons"].items()]


def _swaps(old: ClusterState, new: ClusterState, plan: ClusterPlan) -> Iterator[Loss]:
    """Two providers of a capability, such as two CNIs, don't hand over to each other."""
    providers = dict.fromkeys(plan.cluster.provides, "the cluster itself")
    providers |= {
        each: addon.get("instanceOf", name)
        for name, addon in new["addons"].items()
        for each in addon.get("provides", ())
    }
    for name, before in old["addons"].items():
        for capability in before.get("provides", ()):
            if (successor := providers.get(capability, name)) not in (name, before.get("instanceOf")):
                change = f"the provider of '{capability}' changes from {name} to {successor}"
                yield Loss(
                    plan.cluster.name,
                    name,
                    change,
                    "nothing orders the swap, so both or neither may run for a time",
                )


def _removal(name: str, before: AddonState, plan: ClusterPlan) -> Loss:
    known = name if name in plan.switched_off else before.get("instanceOf", name)
    deciding = plan.switched_off.get(known, [])
    asked = _newly_written(
        deciding, before.get("disabledBy", []), plan.switches.get(known, []), plan.cluster.layer.title
    )
    protected = before.get("protect") or name in plan.protected
    change = "the addon is no longer on the cluster"
    if asked and protected and not before.get("protect"):
        change = "the addon is switched off before its protection is rendered (ship `protect` alone first)"
    elif asked:
        change = "the protected addon is switched off" if protected else "the addon is switched off"
    elif deciding:
        change = f"the cluster now falls under an older `enabled: false` ({deciding[0]})"
    elif (release := before.get("serves")) and release not in plan.serves:
        change = f"no spoke uses {release} any more in git (while a live cluster may, keep it with `prepare`)"
        return Loss(
            plan.cluster.name, name, change, deletion_effect(before), serves="" if protected else release
        )
    return Loss(
        plan.cluster.name,
        name,
        change,
        deletion_effect(before),
        asked and not protected,
        family=before.get("instanceOf", ""),
    )


def _newly_written(deciding: list[str], before: list[str], now: list[str], own: str) -> bool:
    if own in deciding or "*" in before:
        return own in deciding
    # If a group's `enabled: false` has vanished, another group's may be the same one under a new name.
    renamed = any(layer.startswith("group ") and layer not in now for layer in before)
    return any(layer not in before and not (renamed and layer.startswith("group ")) for layer in deciding)
