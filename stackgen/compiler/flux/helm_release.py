"""An addon's HelmRelease, and the source beside it."""

from __future__ import annotations

from typing import Any

from stackgen.base.tree import ABSENT, dig
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish, with_defaults, with_last_patches, with_spec
from stackgen.compiler.flux.fleet_source import (
    build_chart_artifact,
    build_fleet_source,
    cluster_folder,
    fleet_source_ref,
    in_repository,
)
from stackgen.compiler.flux.kinds import flux_object, reference
from stackgen.compiler.flux.paths import chart_folder
from stackgen.compiler.flux.sources import build_source
from stackgen.model.digest import digest_of
from stackgen.model.inputs.addon import Chart
from stackgen.model.plan import AddonPlan, Object, Resource, identify

INSTALL = {"crds": "CreateReplace", "remediation": {"retries": -1}}
UPGRADE = {"crds": "CreateReplace", "remediation": {"retries": 2, "strategy": "rollback"}}
_NEVER_UNINSTALL = {"strategy": {"name": "RetryOnFailure"}}


def build_release(chart: Chart, addon: AddonPlan, context: FluxContext) -> list[Object]:
    """Return the source, if the chart needs one of its own, and then the HelmRelease."""
    namespace = context.namespace if context.is_remote(addon) else addon.namespace or addon.flux_name
    objects = _build(chart, namespace, addon, context)
    moved = objects[-1]["metadata"]["namespace"]
    return objects if moved == namespace else _build(chart, moved, addon, context)


def _build(chart: Chart, namespace: str, addon: AddonPlan, context: FluxContext) -> list[Object]:
    name, remote = context.name(addon.flux_name), context.is_remote(addon)
    sources = _sources(chart, namespace, addon, context)
    if chart.source_ref:
        source = chart.source_ref.model_dump(exclude_none=True)
    else:
        source = reference(sources[0], namespace) if sources else fleet_source_ref(context, namespace)
    spec = {
        **_chart_fields(chart, source, addon, context),
        **context.access(namespace, addon, remote=remote),
        **dict.fromkeys(("targetNamespace", "storageNamespace"), addon.namespace if remote else None),
        "releaseName": addon.flux_name if remote else name,
        "interval": "10m",
        "timeout": "5m",
        "install": INSTALL,
        "upgrade": UPGRADE,
        "values": None if addon.values is ABSENT else addon.values or None,
        "valuesFrom": addon.settings.get("valuesFrom") or None,
        "postRenderers": [{"kustomize": after} for after in _post_rendering(addon)] or None,
    }
    release = flux_object("HelmRelease", name, namespace, spec, labels=context.labels)
    release = with_defaults("helmRelease", release, addon, context)
    if addon.spec.protect:
        release = with_spec(release, **{key: _protected(release, key) for key in ("install", "upgrade")})
    release = with_last_patches(finish("helmRelease", release, addon, context), addon.remote_workload_patches)
    if addon.bundle and (own := own_values(release, addon, context)):
        if remote:  # the hub's copies
            copied = {(resource.data["kind"], resource.data["metadata"]["name"]) for resource in own}
            for entry in release["spec"]["valuesFrom"]:
                if (entry["kind"], entry["name"]) in copied:
                    entry["name"] = _copy_prefix(addon, context) + entry["name"]
        # New data alone would leave the HelmRelease's generation as it is, and the wait would pass early.
        digest = digest_of(repr([patch["patch"] for patch in addon.patches]), addon.bundle.files)
        marker = {"kind": "ConfigMap", "name": f"stackgen-{digest}", "optional": True}
        release["spec"]["valuesFrom"].append(marker)
    if addon.spec.paused:
        release["spec"]["suspend"] = True
    return [*sources, release]


def _sources(chart: Chart, namespace: str, addon: AddonPlan, context: FluxContext) -> list[Object]:
    if chart.url:
        return [build_source(chart, namespace, addon, context)]
    if not addon.local_chart:
        return []
    name = f"{context.name(addon.flux_name)}-{addon.local_chart.digest[:8]}"
    if context.repository.oci:
        return [
            build_chart_artifact(context, name, namespace, addon.local_chart.version, chart_folder(addon))
        ]
    if context.lockdown and namespace != context.source[0]:
        return [
            build_fleet_source(context, name, namespace, f"{cluster_folder(context)}/{chart_folder(addon)}")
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


def _chart_fields(chart: Chart, source: Object, addon: AddonPlan, context: FluxContext) -> Object:
    if source["kind"] in ("OCIRepository", "HelmChart", "ExternalArtifact"):
        return {"chartRef": source}
    if source["kind"] == "HelmRepository":
        spec: Object = {"chart": chart.name, "version": chart.version}
        spec |= {"verify": chart.verify} if chart.verify else {}
    elif addon.local_chart:
        spec = {"chart": in_repository(context, chart_folder(addon))}
    else:
        spec = {"chart": chart.path, "reconcileStrategy": "Revision"}
    metadata = {"metadata": {"labels": context.labels}} if context.labels else {}
    return {"chart": {**metadata, "spec": {**spec, "sourceRef": source}}}


def _copy_prefix(addon: AddonPlan, context: FluxContext) -> str:
    """Return what the names of the hub's copies of an addon's values start with."""
    return f"{context.name(addon.owner_flux_name or addon.flux_name)}-"


def own_values(release: Object, addon: AddonPlan, context: FluxContext) -> list[Resource]:
    """Return the addon's own manifests that the release reads values from, or from the hub's copies of."""
    entries = [(entry["kind"], entry["name"]) for entry in release["spec"].get("valuesFrom", ())]
    namespace = release["metadata"]["namespace"]
    if context.is_remote(addon):
        entries += [(kind, name.removeprefix(_copy_prefix(addon, context))) for kind, name in entries]
        namespace = addon.namespace
    named = {("", kind, namespace, name) for kind, name in entries}
    return [r for r in addon.bundle.objects if identify(r.data) in named] if addon.bundle and named else []
