"""The Namespaces that a cluster's addons run in. They are never pruned."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from stackgen.base.errors import Problems
from stackgen.base.tree import Map
from stackgen.model import layout
from stackgen.model.flux_names import namespace_for
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, ClusterPlan, Object

BUILT_IN = ("default", "kube-node-lease", "kube-public", "kube-system")
_ONLY_IF_MISSING = {"annotations": {layout.SSA: "IfNotPresent"}}


def build_namespaces(
    cluster: ClusterPlan, rendered: dict[str, RenderedAddon], problems: Problems
) -> list[Object]:
    """Return the Namespaces to make. A hub also makes those in which its spokes' Flux objects live."""
    addons = [addon for name in rendered if (addon := cluster.addons[name]).spec.target != "hub"]
    held = {
        resource.data["metadata"]["name"]
        for addon in addons
        for resource in rendered[addon.name].applied
        if resource.data["kind"] == "Namespace"
    }
    given = {*BUILT_IN, *(() if cluster.spoke else [cluster.flux_namespace])}
    releases = {
        plan: data
        for addon in addons
        for plan, data in zip(addon.releases, rendered[addon.name].releases, strict=True)
    }
    addons += [chart for addon in addons for chart in addon.charts.values()]
    borrowed = {addon.namespace for addon in addons if addon.spec.existing_namespace and addon.namespace}
    left_out = given | held | borrowed
    namespaces: dict[str, Object] = {
        name: {} for name in cluster.spoke_namespaces or () if name not in left_out
    }
    authors: dict[tuple[str, str, str], AddonPlan] = {}
    for addon in addons:
        homes = _homes(releases[addon], bool(cluster.spoke)) if addon.spec.chart else ()
        names = [name for name in (addon.spec.namespace, *homes) if name]
        for name in set(names) - left_out:
            namespaces.setdefault(name, {})
        if not addon.spec.namespace_metadata:
            continue
        if names[0] in left_out:
            message = f"namespaceMetadata is not applied, because stackgen doesn't own Namespace {names[0]}"
            problems.warn(
                message, addon.at("namespaceMetadata"), "set it where the Namespace is made", addon.name
            )
            continue
        for section, entries in addon.spec.namespace_metadata.model_dump().items():
            for key, value in entries.items():
                first = authors.setdefault((names[0], section, key), addon)
                if namespaces[names[0]].setdefault(section, {}).setdefault(key, value) != value:
                    path = ("namespaceMetadata", section, key)
                    message = f"'{first.name}' ({first.at(*path)}) gives Namespace {names[0]} another {key}"
                    problems.error(message, addon.at(*path), "make the two agree", addon.name)
    # Without its Namespace, one Kustomization would fail the whole root on a new cluster.
    lived_in = () if cluster.spoke else (x.kustomization["metadata"]["namespace"] for x in rendered.values())
    for name in {*(borrowed - held), *lived_in} - given:
        namespaces.setdefault(name, _ONLY_IF_MISSING)
    return [
        _namespace(name, namespaces[name]) if namespaces[name] else _bare_namespace(name)
        for name in sorted(namespaces)
    ]


def _homes(release: Object, remote: bool) -> Iterable[str]:
    if remote:
        return [namespace_for(release, field) for field in ("targetNamespace", "storageNamespace")]
    return [release["metadata"]["namespace"]]


def _namespace(name: str, metadata: Object) -> Object:
    annotations = {**metadata.get("annotations", {}), layout.PRUNE: "disabled"}
    return {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {**metadata, "name": name, "annotations": annotations},
    }


@lru_cache(maxsize=1024)
def _bare_namespace(name: str) -> Object:
    return Map(_namespace(name, {}))
