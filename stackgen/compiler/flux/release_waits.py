"""Waits between HelmReleases, whose names on a hub are not those that they have on a standalone cluster."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

from stackgen.base.tree import derive, dig
from stackgen.compiler.flux.context import FluxContext, Name
from stackgen.compiler.flux.finish import with_spec
from stackgen.compiler.flux.kinds import flux_object
from stackgen.model.flux_names import is_release, name_of
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, ClusterPlan, Object


def has_release_waits(addon: RenderedAddon) -> bool:
    return any(x.made and is_release(x.data) and x.data["spec"].get("dependsOn") for x in addon.applied)


class ReleaseWaits:
    """Points the `dependsOn` of a spoke's HelmReleases at that spoke's other releases on the hub."""

    def __init__(self, cluster: ClusterPlan, context: FluxContext) -> None:
        self._cluster = cluster
        self._context = context

    def redirected(self, addon: AddonPlan) -> AddonPlan:
        """Return the addon with such waits, which the cache can't share: they depend on its neighbours."""
        if addon.spec.chart:
            return self._release(addon)
        return replace(
            addon, charts={name: self._release(x) for name, x in addon.charts.items()}, shared=None
        )

    def _release(self, release: AddonPlan) -> AddonPlan:
        def override(key: str, built: Object) -> Object:
            result = release.override(key, built)
            entries = dig(result, "spec", "dependsOn")
            if key != "helmRelease" or not isinstance(entries, list):
                return result
            moved = [self._entry(entry, _standalone_name(release)[0]) for entry in entries]
            return result if moved == entries else with_spec(result, dependsOn=moved)

        return replace(release, override=override, shared=None)

    def _entry(self, entry: Any, home: str) -> Any:
        namespace, name = dig(entry, "namespace"), str(dig(entry, "name"))
        if (str(namespace or self._context.namespace), name) in self._on_hub.values():
            return entry
        wanted = str(namespace or home)
        found = self._on_hub.get((wanted, name)) or self._on_hub.get((wanted, self._context.name(name)))
        return derive({**entry, "namespace": found[0], "name": found[1]}, entry) if found else entry

    @cached_property
    def _on_hub(self) -> dict[Name, Name]:
        context = self._context
        return {
            _standalone_name(release): _name(release, context.namespace, context.name(release.flux_name))
            for addon in self._cluster.addons.values()
            for release in addon.releases
            if context.is_remote(addon)
        }


def _name(release: AddonPlan, namespace: str, name: str) -> Name:
    """Return the name that a release has after its overrides."""
    plain = flux_object("HelmRelease", name, namespace, {"chart": {}, "interval": "10m"})
    return name_of(release.override("helmRelease", release.defaults("helmRelease", plain)))


def _standalone_name(release: AddonPlan) -> Name:
    return _name(release, release.namespace or release.flux_name, release.flux_name)
