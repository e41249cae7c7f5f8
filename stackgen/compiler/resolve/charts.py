"""`charts`: an addon's several releases, each merged and planned like an addon of its own."""

from __future__ import annotations

from dataclasses import replace

from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import derive
from stackgen.compiler.resolve.layering import Layering, MergedAddon, switched_off_by
from stackgen.compiler.resolve.scope import Scope
from stackgen.model.plan import AddonPlan

_INHERITED = (
    *("namespace", "existingNamespace", "floating", "vendor", "maxMinorStep"),
    *("target", "serviceAccount", "paused", "protect", "allowPlaintextSecrets", "workloads"),
)


def charts_of(addon: MergedAddon, layering: Layering) -> dict[str, MergedAddon]:
    """Returns the entries of an addon's `charts` by name, each with what it takes from the addon."""
    if addon.charts is None:
        parts = (layer.addons[addon.name] for tier in addon.tiers for layer in tier)
        mentions = {name: entry for part in parts for name, entry in part.charts.items()}
        merged = {name: layering.chart(addon, name) for name in sorted(mentions)}
        for name in (name for name, chart in merged.items() if not chart and not mentions[name].removes):
            if not _is_defined_elsewhere(addon, name, layering):
                hint = suggest(
                    name, filter(merged.get, merged), "give it a `chart`, or remove these settings"
                )
                raise InputError(f"'{addon.name}' has no chart '{name}'", mentions[name].mark, hint)
        addon.charts = {name: _inheriting(chart, addon) for name, chart in merged.items() if chart}
    return addon.charts


def _inheriting(chart: MergedAddon, addon: MergedAddon) -> MergedAddon:
    inherited = {key: addon.settings[key] for key in _INHERITED if key in addon.settings}
    settings = derive({**inherited, **chart.settings}, chart.settings, addon.settings)
    return replace(chart, settings=settings, flux=[*addon.flux, *chart.flux], part_of=addon, memo={})


def _is_defined_elsewhere(addon: MergedAddon, name: str, layering: Layering) -> bool:
    """Tells whether other clusters, or other releases of the stack, may have the chart."""
    layers = (*layering.fleet.shared_layers, *(layer for tier in addon.tiers for layer in tier))
    parts = (layer.addons.get(each) for layer in layers for each in (addon.name, addon.instance_of or ""))
    return any(part and name in part.charts and part.charts[name].defines for part in parts)


def attach_charts(addon: AddonPlan, merged: MergedAddon, plans: dict[str, AddonPlan], scope: Scope) -> None:
    """Gives an addon's plan the `plans` of its charts that are on, and notes who switches each off."""
    charts = charts_of(merged, scope.layering)
    if not plans and not addon.has_manifests:
        hint = "Flux would prune everything; to remove the addon, set enabled: false on the addon itself"
        raise InputError("every chart of the addon is switched off", addon.at("charts"), hint)
    for plan in plans.values():  # `valuesFrom` may name the addon's manifests
        plan.bundle, plan.patches, plan.owner_flux_name = addon.bundle, addon.patches, addon.flux_name
    addon.charts = plans
    addon.charts_off = {name: switched_off_by(chart) for name, chart in charts.items() if name not in plans}
    fleet = scope.layering.fleet
    layers = [*(x for tier in merged.tiers for x in tier), fleet.layer, *(x.layer for x in fleet.groups)]
    addon.chart_switches = {}
    for layer in layers:
        for part in filter(None, map(layer.addons.get, (merged.name, merged.instance_of or ""))):
            for name in (name for name, entry in part.charts.items() if entry.switches_off):
                addon.chart_switches[name] = sorted({layer.title, *addon.chart_switches.get(name, ())})
    alike = merged.tiers[-1][0].kind != "cluster" and all(
        plan.shared is not None and plan.values is charts[name].values for name, plan in plans.items()
    )
    if addon.shared is not None:
        addon.shared = addon.shared.setdefault((merged, *plans), {}) if alike else None
