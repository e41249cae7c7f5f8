"""`each`: one addon for every key of a map."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Problems, past_limit, suggest
from stackgen.base.tree import ABSENT, is_dynamic, kind_of, locate
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.resolve.waiting import unknown_facts
from stackgen.model.inputs.fields import check_addon_name


def expand(scope: Scope, problems: Problems) -> None:
    """Replaces the scope's addons that have `each` by their instances, unless that waits for a fact."""
    scope.families = [addon for addon in scope.addons.values() if addon.settings.get("each") is not None]
    for family in scope.families:
        try:
            instances: dict[str, MergedAddon | None] = {}
            if is_dynamic(family.settings["each"]) and unknown_facts(family, scope):
                instances = {family.name: family}
            elif not family.broken:
                instances = _instances(family, scope)
        except InputError as error:
            if past_limit(error.problems):
                raise
            problems.add(error.problems, family.name)
            scope.incomplete = True
            instances = {}
        scope.incomplete |= family.broken
        kept = {
            name: addon
            for name, addon in scope.addons.items()
            if addon is not family and not only_adjusts(addon, family)
        }
        merged = {**kept, **instances}
        scope.addons = {name: addon for name, addon in sorted(merged.items()) if addon}


def only_adjusts(addon: MergedAddon, family: MergedAddon) -> bool:
    """Tells whether `addon` is just settings for an instance of `family`, which this cluster may lack."""
    layers = (layer.addons[addon.name] for tier in addon.tiers for layer in tier)
    return addon.name.startswith(f"{family.name}-") and not any(layer.defines for layer in layers)


def _instances(family: MergedAddon, scope: Scope) -> dict[str, MergedAddon | None]:
    """Returns the instances of an addon with `each`, by name; None for one that a layer drops."""
    mark = locate(family.settings, "each") or family.mark
    instances, entries = {}, _entries(family, scope)
    if len(scope.addons) + len(entries) - 1 > limits.ADDONS:
        message = f"`each` would give the cluster more than {limits.ADDONS:,} addons"
        raise LimitError(message, mark, "loop in a .j2 manifest, so that one addon holds many objects")
    for key, value in entries.items():
        name = f"{family.name}-{key}"
        try:
            check_addon_name(name)
        except InputError as error:
            raise error.at(mark) from None
        if (other := scope.addons.get(name)) and _stands_alone(other, family):
            hint = "rename the key or that addon"
            raise InputError(
                f"the instance '{name}' has the name of another addon ({other.mark})", mark, hint
            )
        instances[name] = scope.layering.instance(family, name, scope.with_stack(family.home))
        scope.each[name] = {"key": key, "value": value}
    return instances


def _stands_alone(addon: MergedAddon, family: MergedAddon) -> bool:
    """Tells whether `addon` is an addon of its own, and not a layer's changes to an instance of `family`.

    A layer above the family's may give one instance its own chart or manifests.
    """
    first = addon.tiers[0][0]
    return bool(addon.instance_of) or (
        first.addons[addon.name].defines and (addon.stack is not None or first in family.tiers[0])
    )


def _entries(family: MergedAddon, scope: Scope) -> dict[str, Any]:
    try:
        entries = scope.setting(family, "each")
    except InputError:
        if scope.is_surely_off(family):  # so it need not have its vars
            return {}
        raise
    if entries is not ABSENT and not isinstance(entries, dict):
        hint = "give a map from each instance's name to its settings"
        raise InputError(
            f"each must give a map, not {kind_of(entries)}", locate(family.settings, "each"), hint
        )
    return entries if isinstance(entries, dict) else {}


def check_mentions(scope: Scope, exists: Callable[[str], bool], problems: Problems) -> None:
    """Reports settings for an instance that the cluster doesn't have.

    They are taken for a typo, unless their layer is shared and the instance `exists` on another cluster.
    """
    for family in (family for family in scope.families if family.name not in scope.addons):
        prefix = f"{family.name}-"
        for layer in (layer for tier in scope.with_stack(family.home) for layer in tier):
            for name, addon in layer.addons.items():
                if not name.startswith(prefix) or name in scope.each or name in scope.addons or addon.defines:
                    continue
                if (
                    scope.incomplete
                    or scope.layering.is_defined_elsewhere(name)
                    or scope.is_surely_off(family)
                ):
                    continue
                if layer.kind == "cluster" or (layer.kind != "stack" and not exists(name)):
                    known = [other for other in scope.each if other.startswith(prefix)]
                    hint = suggest(name, known, "add its key to `each`, or remove these settings")
                    problems.error(f"'{family.name}' has no instance '{name}'", addon.mark, hint, name)
