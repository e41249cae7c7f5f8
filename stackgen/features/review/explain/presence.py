"""Why a cluster has the groups, stacks and addons that it has."""

from __future__ import annotations

from dataclasses import dataclass, replace

from stackgen.base.errors import Mark, Problems, join_names
from stackgen.base.tree import ABSENT, UNSET, Template, locate
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.resolve.waiting import held_back
from stackgen.features.review.explain.origins import written
from stackgen.model.fleet import Fleet, Group, Layer


@dataclass(frozen=True)
class Reason:
    """Why a cluster has, or does not have, one group, stack or addon."""

    name: str
    holds: bool
    why: str
    mark: Mark | None


def group_reason(group: Group, labels: dict[str, str]) -> Reason:
    failing = [term for term in group.selector.requirements if not term.matches(labels)]
    terms = failing or group.selector.requirements
    facts = dict.fromkeys(f"{t.key}={labels[t.key]}" if t.key in labels else f"no {t.key}" for t in terms)
    why = (
        f"{'wants' if failing else 'selects'} {','.join(map(str, terms))}; the cluster has {', '.join(facts)}"
    )
    return Reason(group.layer.name, not failing, why if terms else "selects every cluster", group.layer.mark)


def _layers(scope: Scope) -> list[Layer]:
    """Returns the cluster's layers above the stacks, the highest first."""
    return [layer for tier in scope.tiers for layer in tier][::-1]


def stack_reason(name: str, scope: Scope) -> Reason:
    if name in scope.lineup.stacks and name not in scope.stacks:
        above = next(x for key, x in scope.lineup.stacks.items() if name in scope.lineup.bases[key])
        base, carrier = scope.lineup.stacks[name], scope.stacks[scope.lineup.carriers[name]]
        copy = (
            f"release {base.version}, "
            if base.version
            else f"frozen in {carrier.title}, " * bool(base.release)
        )
        return Reason(name, True, f"{copy}extended by stack {above.name}", locate(above.document, "extends"))
    for layer in _layers(scope):
        entry = (
            UNSET
            if layer.stacks is UNSET
            else layer.stacks.get(name)
            if isinstance(layer.stacks, dict)
            else None
        )
        if entry is UNSET:
            return Reason(name, False, f"{layer.title} opts out of it", layer.mark)
        if entry:
            version = scope.stacks[name].version
            return Reason(
                name, True, f"{f'release {version}, ' if version else ''}chosen by {layer.title}", entry.mark
            )
    return Reason(name, False, "no layer chooses it", None)


def addon_names(fleet: Fleet, scope: Scope) -> list[str]:
    """Returns the addons that the cluster has, or that one of the fleet's stacks and groups could give it."""
    layers = [*fleet.shared_layers, scope.cluster.layer]
    return sorted({*scope.addons, *(name for layer in layers for name in layer.addons)})


def addon_reason(name: str, fleet: Fleet, scope: Scope) -> Reason:
    if scope.spoke and (addon := scope.management.get(name)) and addon.stack:
        why = f"hub {scope.spoke.hub} holds it, as {scope.stacks[addon.stack].id}-{name}"
        why = (
            why if name in scope.on_hub else f"it is a management addon, and is off on hub {scope.spoke.hub}"
        )
        return Reason(name, False, why, addon.mark)
    if addon := scope.addons.get(name):
        if what := held_back(scope, list(scope.addons.values()), Problems()).get(name):
            return Reason(name, False, f"it waits for {what}", addon.mark)
        return replace(switch_reason(addon, scope), name=name)
    for family in scope.families:
        if name == family.name or name.startswith(f"{family.name}-"):
            made = [other for other, addon in scope.addons.items() if addon.instance_of == family.name]
            why = f"the `each` of {family.name} makes {join_names(made, 10) or 'no instances'}"
            return Reason(name, False, why, locate(family.settings, "each"))
    for layer in (*_layers(scope), *scope.lineup.layers[::-1]):
        if name in layer.addons and layer.addons[name].removes:
            return Reason(name, False, f"{layer.title} drops it with !unset", layer.addons[name].mark)
    for stack in fleet.all_stacks:
        if name in stack.layer.addons and stack.name in scope.lineup.stacks:
            chosen = scope.stacks[scope.lineup.carriers[stack.name]]
            running = chosen.version
            copy = f"release {running}" if running else "the working copy"
            why = f"{copy} of stack {chosen.name} doesn't have it"
            return Reason(name, False, why, stack.layer.addons[name].mark)
        if name in stack.layer.addons:
            reason = stack_reason(stack.name, scope)
            why = f"the cluster doesn't run stack {stack.name}: {reason.why}"
            return Reason(name, False, why, reason.mark or stack.layer.addons[name].mark)
    for group in fleet.groups:
        if name in group.layer.addons and group.layer.addons[name].defines:
            why = f"{group.layer.title} defines it, and {group_reason(group, scope.cluster.labels).why}"
            return Reason(name, False, why, group.layer.addons[name].mark)
    return Reason(name, False, "only other clusters define it", None)


def switch_reason(addon: MergedAddon, scope: Scope) -> Reason:
    """Returns whether the `enabled` and `when` of an addon or of one of its charts hold, and who set them."""
    clauses, mark = [f"from {addon.tiers[0][0].title}"], addon.mark
    for key in ("enabled", "when"):
        node = addon.settings.get(key, ABSENT)
        if node is ABSENT:
            continue
        layer = next(
            x for tier in addon.tiers[::-1] for x in tier[::-1] if key in x.addons[addon.name].settings
        )
        node = layer.addons[addon.name].settings[key]
        holds, mark = scope.holds(addon, key), locate(layer.addons[addon.name].settings, key) or mark
        text = written(node).removeprefix("${{").removesuffix("}}").strip()
        clause = f"`{key}: {text}` in {layer.title}" + (
            f" is {str(holds).lower()}" if isinstance(node, Template) else ""
        )
        if not holds:
            return Reason(addon.name, False, clause, mark)
        clauses.append(clause)
    return Reason(addon.name, True, "; ".join(clauses), mark)
