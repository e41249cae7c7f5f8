"""Changes to an addon that Flux or Cluster API can't carry out, so that no consent covers them."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.tree import dig
from stackgen.base.versions import parse_version
from stackgen.model.loss import Cause, Change, Consequence, Effect
from stackgen.model.plan import AddonPlan
from stackgen.output.guard.effects import Finding
from stackgen.output.state.cluster_state import AddonState


def bad_upgrades(before: AddonState, after: AddonState) -> Iterator[Finding]:
    """Yield the Cluster API Clusters that would get a lower Kubernetes version, or skip a minor one."""
    for name, was in before.get("topologies", {}).items():
        now = after.get("topologies", {}).get(name, was)
        old, new = parse_version(was), parse_version(now)
        if not old or not new or (old.numbers[:2] == new.numbers[:2] and old.numbers <= new.numbers):
            continue
        major, minor = old.numbers[:2]
        cause = Cause(Change.KUBERNETES_VERSION, name, was, now)
        if old.numbers[:2] == new.numbers[:2]:
            yield cause, Consequence(Effect.PATCH_DOWNGRADE)
        elif new.numbers < old.numbers:
            yield cause, Consequence(Effect.MINOR_DOWNGRADE)
        elif new.numbers[:2] != (major, minor + 1):
            yield cause, Consequence(Effect.MINOR_SKIPPED)
        elif after.get("paused"):
            yield cause, Consequence(Effect.UPGRADES_ADD_UP)


def is_too_far(old: str | None, new: str | None, step: int | None) -> bool:
    """Tell whether two versions are more than `step` minors apart. The next major's `.0` is one step on."""
    one, other = (parse_version(text) if text and "." in text else None for text in (old, new))
    if step is None or not one or not other:
        return False
    (major, minor), (next_major, next_minor) = sorted((one.numbers[:2], other.numbers[:2]))
    if major == next_major:
        return next_minor - minor > step
    return next_major - major > 1 or next_minor + 1 > step


def skipped_chart_minors(before: AddonState, after: AddonState, plan: AddonPlan) -> Iterator[Finding]:
    """Yield the same as `skipped_minors` for each entry of an addon's `charts`."""
    for name, chart in plan.charts.items():
        old, new = (dig(side, "charts", name, "version") for side in (before, after))
        if old and new:
            sides = before | {"version": old}, after | {"version": new}
            for cause, consequence in skipped_minors(*sides, chart.spec.max_minor_step):
                yield cause._replace(old=f"{name} {old}"), consequence


def skipped_minors(before: AddonState, after: AddonState, step: int | None) -> Iterator[Finding]:
    """Yield a change of version that `maxMinorStep` forbids, at once or by adding up during a pause."""
    old, new = before.get("version"), after.get("version")
    cause = Cause(Change.ADDON_VERSION, str(step), old or "", new or "")
    if is_too_far(old, new, step):
        yield cause, Consequence(Effect.STEP_TOO_BIG)
    elif step is not None and after.get("paused") and is_too_far(old, new, 0):
        yield cause, Consequence(Effect.UPGRADES_ADD_UP)


def changed_sides(before: AddonState, after: AddonState) -> Iterator[Finding]:
    """Yield a Kustomization that turns from a spoke to its hub, or back.

    It would prune what it applied before on whichever cluster it is aimed at now.
    """
    if before["kustomization"] == after["kustomization"] and ("remote" in before) != ("remote" in after):
        old, new = ("spoke", "hub") if "remote" in before else ("hub", "spoke")
        yield Cause(Change.OTHER_SIDE, old=old, new=new), Consequence(Effect.PRUNED_ON_WRONG_CLUSTER)
