"""`target: management`: a stack's addons that its hub holds once for each release in use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import as_text, is_dynamic, locate
from stackgen.compiler.resolve.choice import choose, out_of_range
from stackgen.compiler.resolve.layering import Layering, MergedAddon
from stackgen.compiler.resolve.scope import Scope
from stackgen.model.fleet import WORKING_COPY, Cluster, Fleet, Hub, Stack, StackRef
from stackgen.model.inputs.addon import split_dependency
from stackgen.model.inputs.fields import check_addon_name
from stackgen.model.inputs.rollout import Member
from stackgen.model.plan import AddonPlan


def needs_hub(stack: Stack) -> bool:
    return any(addon.settings.get("target") == "management" for addon in stack.addons.values())


def is_management(addon: MergedAddon) -> bool:
    return bool(addon.settings.get("target") == "management")


def check_target(addon: MergedAddon, scope: Scope, problems: Problems) -> None:
    """Check an addon's `target`. A hub must be able to tell from a stack alone what it holds for it."""
    target, first = addon.settings.get("target", "cluster"), addon.tiers[0][0]
    mark = locate(addon.settings, "target") or addon.mark
    if is_dynamic(target):
        raise InputError("target can't be an expression", mark, "write cluster, hub or management")
    in_stack = first.kind == "stack" and first.addons[addon.name].settings.get("target") == "management"
    if in_stack != (target == "management"):
        raise InputError("only an addon's own stack says `target: management`", mark, "set it there alone")
    if target != "cluster" and not scope.spoke and scope.is_present(addon):
        hint = "give the cluster a `hub`"
        raise InputError(f"'{addon.name}' is applied on a hub, and the cluster has none", mark, hint)
    if in_stack and scope.spoke:
        _check_shared(addon, scope, scope.spoke.hub, problems)


def _check_shared(addon: MergedAddon, scope: Scope, hub: str, problems: Problems) -> None:
    """Report a spoke's settings for a management addon, which only the hub's layers reach."""
    if "waitFor" in addon.settings:
        hint = "it serves every spoke, so it can't use the facts of one"
        raise InputError("a management addon can't wait for a fact", locate(addon.settings, "waitFor"), hint)
    fleet, hint = scope.layering.fleet, "it is shared with other spokes; put these settings on the hub"
    reaching = {layer for tier in scope.layering.tiers(fleet.hubs[hub].cluster) for layer in tier}
    for layer in (
        layer for tier in addon.tiers for layer in tier if layer.kind != "stack" and layer not in reaching
    ):
        mark = layer.addons[addon.name].mark
        if layer.kind == "cluster":
            raise InputError(f"'{addon.name}' is a management addon", mark, hint)
        problems.warn(f"{layer.title} doesn't match hub {hub}, so these settings have no effect", mark, hint)


def releases_in_use(fleet: Fleet, hub: Hub, layering: Layering, problems: Problems) -> list[Stack]:
    """List the releases whose management addons a hub must hold.

    A spoke whose choice is broken is passed over: the guard keeps what its output uses.
    """
    found = list(_prepared(fleet, hub.cluster, problems))
    wanted = {stack.name for stack in fleet.all_stacks if needs_hub(stack)}
    for spoke in hub.spokes.values() if wanted else ():
        with suppress(InputError):
            for name, choice in layering.stacks(layering.tiers(spoke)).items():
                if name in wanted:
                    found += [choose(fleet, spoke, name, choice), *_in_transit(fleet, spoke, name, choice)]
    return sorted(filter(needs_hub, set(found)), key=lambda stack: stack.title)


def _in_transit(fleet: Fleet, spoke: Cluster, name: str, choice: StackRef) -> list[Stack]:
    """List the releases that a spoke may move to or back to, or may still run as it has not passed."""
    if not choice.channel or (spoke.name, name) in fleet.substitutes:
        return []
    releases, channel = fleet.releases[name], fleet.states[name].channels[choice.channel]
    member = channel.clusters.get(spoke.name) or Member(release=channel.target)
    versions: list[str | None] = (
        [*member.unconfirmed]
        if channel.phase == "finished"
        else [channel.target, member.previous, member.last_good, *member.unconfirmed]
    )
    return [releases[v] for v in versions if v in releases and not out_of_range(spoke, releases[v])]


def _prepared(fleet: Fleet, hub: Cluster, problems: Problems) -> Iterator[Stack]:
    for name, versions in (hub.document.get("prepare") or {}).items():
        for index, version in enumerate(versions if isinstance(versions, list) else ()):
            mark = locate(hub.document, "prepare", name, index)
            with problems.catching():
                unreleased = (
                    version == WORKING_COPY
                    and name in fleet.stacks
                    and version not in fleet.releases.get(name, ())
                )
                yield choose(fleet, hub, name, StackRef(None if unreleased else as_text(version), mark=mark))


def for_release(addons: dict[str, AddonPlan], stack: Stack) -> dict[str, AddonPlan]:
    """Return the addons as the hub holds them: named after the release, and referring to each other so."""
    renamed: dict[str, list[str]] = {}
    for name, addon in addons.items():
        for alias in filter(None, (name, addon.instance_of, *addon.spec.provides)):
            renamed.setdefault(alias, []).append(f"{stack.id}-{name}")

    def prefixed(addon: AddonPlan) -> AddonPlan:
        return replace(addon, name=f"{stack.id}-{addon.name}", former_name=f"{stack.id}-{addon.flux_name}")

    def held(name: str, addon: AddonPlan) -> AddonPlan:
        try:
            check_addon_name(f"{stack.id}-{name}")
        except InputError as error:
            raise error.at(addon.mark) from None
        needs = {
            key: [
                f"{each} {allowed}".strip()
                for need, allowed in map(split_dependency, getattr(addon.spec, key))
                for each in renamed.get(need, [need])
            ]
            for key in ("depends_on", "after")
        }
        spec = addon.spec.model_copy(update={**needs, "provides": []})
        addon = prefixed(addon)
        charts = {
            key: replace(prefixed(x), part_of=addon.name, owner_flux_name=addon.flux_name)
            for key, x in addon.charts.items()
        }
        return replace(addon, spec=spec, serves=stack.title, instance_of=None, shared=None, charts=charts)

    return {name: held(name, addon) for name, addon in addons.items()}


def stand_in(addon: AddonPlan) -> AddonPlan:
    """Return a management addon for a spoke's order, without the dependencies that the hub sees to."""
    return replace(addon, spec=addon.spec.model_copy(update={"depends_on": [], "after": []}))
