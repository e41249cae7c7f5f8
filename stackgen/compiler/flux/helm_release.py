"""An addon's HelmRelease, and the source beside it."""

from __future__ import annotations

from typing import Any

from stackgen.base.tree import dig
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish, with_defaults, with_last_patches, with_spec
from stackgen.compiler.flux.kinds import flux_object, reference
from stackgen.compiler.flux.paths import chart_folder, cluster_folder, in_repository
from stackgen.compiler.flux.root import build_fleet_source
from stackgen.compiler.flux.sources import build_source
from stackgen.model.digest import digest_of
from stackgen.model.inputs.addon import Chart
from stackgen.model.plan import AddonPlan, Object, Resource, identify

INSTALL = {"crds": "CreateReplace", "remediation": {"retries": -1}}
UPGRADE = {"crds": "CreateReplace", "remediation": {"retries": 2, "strategy": "rollback"}}
_NEVER_UNINSTALL = {"strategy": {"name": "RetryOnFailure"}}


def build_release(chart: Chart, values: Object | None, addon: AddonPlan, site: FluxContext) -> list[Object]:
    """The source, if the chart needs one of its own, and then the HelmRelease."""
    namespace = site.namespace if site.is_remote(addon) else addon.namespace or addon.name
    objects = _build(chart, values, namespace, addon, site)
    moved = objects[-1]["metadata"]["namespace"]
    return objects if moved == namespace else _build(chart, values, moved, addon, site)


def _build(
    chart: Chart, values: Object | None, namespace: str, addon: AddonPlan, site: FluxContext
) -> list[Object]:
    cluster, name, remote = site.cluster, site.name(addon.name), site.is_remote(addon)
    sources = _sources(chart, namespace, addon, site)
    if chart.source_ref:
        source = chart.source_ref.model_dump(exclude_none=True)
    else:
        source = reference([*sources, *site.sync][0], namespace)
    spec = {
        **_chart_fields(chart, source, addon, site),
        **site.access(namespace, addon, remote=remote),
        **dict.fromkeys(("targetNamespace", "storageNamespace"), addon.namespace if remote else None),
        "releaseName": addon.name if remote else name,
        "interval": "10m",
        "timeout": "5m",
        "install": INSTALL,
        "upgrade": UPGRADE,
        "values": values,
        "valuesFrom": addon.settings.get("valuesFrom") or None,
        "postRenderers": [{"kustomize": after} for after in _post_rendering(addon)] or None,
    }
    release = flux_object("HelmRelease", name, namespace, spec, labels=site.labels)
    release = with_defaults("helmRelease", release, addon, cluster)
    if addon.spec.protect:
        release = with_spec(release, **{key: _protected(release, key) for key in ("install", "upgrade")})
    release = with_last_patches(finish("helmRelease", release, addon, cluster), addon.remote_workload_patches)
    if addon.bundle and (own := own_values(release, addon, site)):
        if remote:  # the hub's copies
            copied = {(resource.data["kind"], resource.data["metadata"]["name"]) for resource in own}
            for entry in release["spec"]["valuesFrom"]:
                entry["name"] = (
                    f"{name}-{entry['name']}" if (entry["kind"], entry["name"]) in copied else entry["name"]
                )
        # New data alone would leave the HelmRelease's generation as it is, and the wait would pass early.
        digest = digest_of(repr([patch["patch"] for patch in addon.patches]), addon.bundle.files)
        marker = {"kind": "ConfigMap", "name": f"stackgen-{digest}", "optional": True}
        release["spec"]["valuesFrom"].append(marker)
    if addon.spec.paused:
        release["spec"]["suspend"] = True
    return [*sources, release]


def _sources(chart: Chart, namespace: str, addon: AddonPlan, site: FluxContext) -> list[Object]:
    if chart.url:
        return [build_source(chart, namespace, addon, site)]
    if addon.local_chart and site.cluster.lockdown and namespace != site.sync[0]["metadata"]["namespace"]:
        name = f"{site.name(addon.name)}-{addon.local_chart.digest[:8]}"
        return [
            build_fleet_source(site, name, namespace, f"{cluster_folder(site.cluster)}/{chart_folder(addon)}")
        ]
    return []


def _post_rendering(addon: AddonPlan) -> list[Object]:
    steps = {"patches": addon.remote_patches, "images": addon.remote_images}
    return [given] if (given := {key: value for key, value in steps.items() if value}) else []


def _protected(release: Object, action: str) -> Any:
    settings = dig(release, "spec", action) or {}
    if not isinstance(settings, dict):
        return settings
    return {**{key: value for key, value in settings.items() if key != "remediation"}, **_NEVER_UNINSTALL}


def _chart_fields(chart: Chart, source: Object, addon: AddonPlan, site: FluxContext) -> Object:
    if source["kind"] in ("OCIRepository", "HelmChart", "ExternalArtifact"):
        return {"chartRef": source}
    if source["kind"] == "HelmRepository":
        spec: Object = {"chart": chart.name, "version": chart.version}
        spec |= {"verify": chart.verify} if chart.verify else {}
    elif addon.local_chart:
        spec = {"chart": in_repository(site.cluster, chart_folder(addon))}
    else:
        spec = {"chart": chart.path, "reconcileStrategy": "Revision"}
    metadata = {"metadata": {"labels": site.labels}} if site.labels else {}
    return {"chart": {**metadata, "spec": {**spec, "sourceRef": source}}}


def own_values(release: Object, addon: AddonPlan, site: FluxContext) -> list[Resource]:
    """The addon's own manifests that the release reads values from, or from the hub's copies of."""
    entries = [(entry["kind"], entry["name"]) for entry in release["spec"].get("valuesFrom", ())]
    namespace = release["metadata"]["namespace"]
    if site.is_remote(addon):
        entries += [(kind, name.removeprefix(f"{site.name(addon.name)}-")) for kind, name in entries]
        namespace = addon.namespace
    named = {("", kind, namespace, name) for kind, name in entries}
    return [r for r in addon.bundle.objects if identify(r.data) in named] if addon.bundle and named else []
