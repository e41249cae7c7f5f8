"""What a change takes from a cluster, and whether someone asked for that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stackgen.base.versions import parse_version
from stackgen.model.loss import IMPOSSIBLE, Cause, Change, ConsentStatus, Consequence, Effect, Loss
from stackgen.model.plan import ClusterPlan
from stackgen.output.guard.effects import addon_changes, deletion_effect, replacement_effect
from stackgen.output.guard.impossible import bad_upgrades, changed_sides, skipped_chart_minors, skipped_minors
from stackgen.output.guard.machines import dropped_pools
from stackgen.output.guard.objects import object_losses
from stackgen.output.guard.renames import departure, under_new_names
from stackgen.output.state.cluster_state import AddonState, ClusterState, rendered_choice


def find_losses(old: ClusterState, new: ClusterState, plan: ClusterPlan, kinds: Sequence[str]) -> list[Loss]:
    """List what a cluster that keeps its folder loses between two states. `kinds` is `guard.kinds`."""
    cluster, old = plan.cluster.name, under_new_names(old, new)
    losses = _new_root(cluster, old, new) if old["root"] != new["root"] else []
    for name, before in old["addons"].items():
        after = new["addons"].get(name)
        if fact := plan.waiting.get(name) or plan.waiting.get(before.get("instanceOf", name)):
            cause = Cause(Change.WAITS_FOR_FACT, fact)
            losses.append(Loss(cluster, name, cause, Consequence(Effect.REFUSED), consent=IMPOSSIBLE))
        elif after is None:
            losses.append(
                _removal(name, before, departure(name, old, new), plan, _older_stacks(old, new, plan))
            )
        elif after != before:
            asked = _switched_off_charts(before, plan, name, _older_stacks(old, new, plan))
            for cause, effect in (*addon_changes(before, after), *dropped_pools(before, after)):
                given = cause.change is Change.REMOVED and cause.subject in asked
                consent = ConsentStatus("given" if given else "needed")
                losses.append(Loss(cluster, name, cause, effect, consent=consent))
            refused = [*bad_upgrades(before, after), *(changed_sides(before, after) if plan.spoke else ())]
            refused += skipped_minors(before, after, plan.addons[name].spec.max_minor_step)
            refused += skipped_chart_minors(before, after, plan.addons[name])
            losses += [Loss(cluster, name, *finding, consent=IMPOSSIBLE) for finding in refused]
    return [*losses, *object_losses(cluster, old, new, kinds), *_swaps(old, new, plan)]


def _new_root(cluster: str, old: ClusterState, new: ClusterState) -> list[Loss]:
    cause = Cause(Change.ROOT_RENAMED, old=old["root"], new=new["root"])
    if "link" not in old:
        return [Loss(cluster, "*", cause, Consequence(Effect.ROOT_AWAITED))]
    # The hub deletes a spoke's old root, which takes its addons with it.
    return [Loss(cluster, name, cause, replacement_effect(addon)) for name, addon in old["addons"].items()]


def _swaps(old: ClusterState, new: ClusterState, plan: ClusterPlan) -> Iterator[Loss]:
    """Yield the capabilities that get another provider. Two CNIs, say, don't hand over to each other."""
    providers = dict.fromkeys(plan.cluster.provides, "the cluster itself")
    providers |= {
        each: addon.get("instanceOf", name)
        for name, addon in new["addons"].items()
        for each in addon.get("provides", ())
    }
    for name, before in old["addons"].items():
        for capability in before.get("provides", ()):
            if (successor := providers.get(capability, name)) not in (name, before.get("instanceOf")):
                cause = Cause(Change.PROVIDER_SWAPPED, capability, name, successor)
                yield Loss(plan.cluster.name, name, cause, Consequence(Effect.UNORDERED_SWAP))


def _older_stacks(old: ClusterState, new: ClusterState, plan: ClusterPlan) -> list[str]:
    """List the layers of the stacks of which the cluster now runs an older copy. A working copy is newest."""
    titles = []
    for stack, now in new.get("stacks", {}).items():
        before, after = (parse_version(x.get("release", "")) for x in (rendered_choice(old, stack), now))
        if after and (not before or after.order < before.order):
            titles += [f"stack {name}" for name in (stack, *plan.bases.get(stack, ()))]
    return titles


def _removal(name: str, before: AddonState, cause: Cause, plan: ClusterPlan, older: list[str]) -> Loss:
    """Return the loss of a whole addon. A new `enabled: false` is consent to it, unless it is protected."""
    known = name if name in plan.switched_off else before.get("instanceOf", name)
    deciding = plan.switched_off.get(known, [])
    written = [*before.get("disabledBy", []), *older]  # whatever an older release says was said long ago
    asked = _newly_written(deciding, written, plan.switches.get(known, []), plan.cluster.layer.title)
    protected = before.get("protect") or name in plan.protected
    cluster, effect = plan.cluster.name, deletion_effect(before)
    if asked and protected and not before.get("protect"):
        cause = Cause(Change.SWITCHED_OFF_BEFORE_PROTECTED)
    elif asked:
        cause = Cause(Change.PROTECTED_SWITCHED_OFF if protected else Change.SWITCHED_OFF)
    elif deciding:
        cause = Cause(Change.OLDER_SWITCH, deciding[0])
    elif (release := before.get("serves")) and release not in plan.serves:
        return Loss(
            cluster, name, Cause(Change.RELEASE_UNUSED, release), effect, serves="" if protected else release
        )
    consent = ConsentStatus("given" if asked and not protected else "needed")
    return Loss(cluster, name, cause, effect, consent=consent, family=before.get("instanceOf", ""))


def _switched_off_charts(before: AddonState, plan: ClusterPlan, name: str, older: list[str]) -> set[str]:
    """Return the HelmReleases of an addon's `charts` whose removal a new `enabled: false` consents to."""
    addon, own = plan.addons[name], plan.cluster.layer.title
    return {
        f"HelmRelease {chart['release']}"
        for key, chart in before.get("charts", {}).items()
        if not (before.get("protect") or addon.spec.protect)
        and _newly_written(
            addon.charts_off.get(key, []),
            [*chart.get("disabledBy", []), *older],
            addon.chart_switches.get(key, []),
            own,
        )
    }


def _newly_written(deciding: list[str], before: list[str], now: list[str], own: str) -> bool:
    """Say whether one of the `deciding` layers has got its `enabled: false` since the last render."""
    if own in deciding or "*" in before:
        return own in deciding
    # If a group's `enabled: false` has vanished, another group's may be the same one under a new name.
    renamed = any(layer.startswith("group ") and layer not in now for layer in before)
    return any(layer not in before and not (renamed and layer.startswith("group ")) for layer in deciding)
