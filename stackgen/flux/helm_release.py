"""An addon's HelmRelease, and the source beside it."""

from __future__ import annotations

from typing import Any

from stackgen.flux.finish import finish, with_defaults, with_spec
from stackgen.flux.kinds import flux_object, reference
from stackgen.flux.paths import chart_folder, in_repository
from stackgen.flux.sources import build_source
from stackgen.model.addon import Chart
from stackgen.model.digest import digest_of
from stackgen.model.plan import AddonPlan, ClusterPlan, Object, Resource, identify
from stackgen.model.tree import dig

_INSTALL = {"crds": "CreateReplace", "remediation": {"retries": -1}}
_UPGRADE = {"crds": "CreateReplace", "remediation": {"retries": 2, "strategy": "rollback"}}
_NEVER_UNINSTALL = {"strategy": {"name": "RetryOnFailure"}}


def build_release(
    chart: Chart, values: Object | None, addon: AddonPlan, cluster: ClusterPlan, root_source: Object
) -> list[Object]:
    """The source, if the chart needs one of its own, and then the HelmRelease."""
    namespace = addon.namespace or addon.name
    objects = _build(chart, values, namespace, addon, cluster, root_source)
    moved = objects[-1]["metadata"]["namespace"]
    return objects if moved == namespace else _build(chart, values, moved, addon, cluster, root_source)


def _build(
    chart: Chart,
    values: Object | None,
    namespace: str,
    addon: AddonPlan,
    cluster: ClusterPlan,
    root_source: Object,
) -> list[Object]:
    sources = [build_source(chart, namespace, addon, cluster)] if chart.url else []
    if chart.source_ref:
        source = chart.source_ref.model_dump(exclude_none=True)
    else:
        source = reference(sources[0] if sources else root_source, namespace)
    spec = {
        **_chart_fields(chart, source, addon, cluster),
        "releaseName": addon.name,
        "interval": "10m",
        "timeout": "5m",
        "install": _INSTALL,
        "upgrade": _UPGRADE,
        "values": values,
        "valuesFrom": addon.settings.get("valuesFrom") or None,
        "postRenderers": [{"kustomize": after} for after in _post_rendering(addon)] or None,
    }
    release = with_defaults(
        "helmRelease", flux_object("HelmRelease", addon.name, namespace, spec), addon, cluster
    )
    if addon.spec.protect:
        release = with_spec(release, **{key: _protected(release, key) for key in ("install", "upgrade")})
    release = finish("helmRelease", release, addon, cluster)
    if addon.bundle and own_values(release, addon):
        # New data alone would leave the HelmRelease's generation as it is, and the wait would pass early.
        digest = digest_of(repr([patch["patch"] for patch in addon.patches]), addon.bundle.files)
        marker = {"kind": "ConfigMap", "name": f"stackgen-{digest}", "optional": True}
        release["spec"]["valuesFrom"].append(marker)
    if addon.spec.paused:
        release["spec"]["suspend"] = True
    return [*sources, release]


def _post_rendering(addon: AddonPlan) -> list[Object]:
    steps = {"patches": addon.remote_patches, "images": addon.remote_images}
    return [given] if (given := {key: value for key, value in steps.items() if value}) else []


def _protected(release: Object, action: str) -> Any:
    settings = dig(release, "spec", action) or {}
    if not isinstance(settings, dict):
        return settings
    return {**{key: value for key, value in settings.items() if key != "remediation"}, **_NEVER_UNINSTALL}


def _chart_fields(chart: Chart, source: Object, addon: AddonPlan, cluster: ClusterPlan) -> Object:
    if source["kind"] in ("OCIRepository", "HelmChart", "ExternalArtifact"):
        return {"chartRef": source}
    if source["kind"] == "HelmRepository":
        spec: Object = {"chart": chart.name, "version": chart.version}
        spec |= {"verify": chart.verify} if chart.verify else {}
    elif addon.local_chart:
        spec = {"chart": in_repository(cluster, chart_folder(addon))}
    else:
        spec = {"chart": chart.path, "reconcileStrategy": "Revision"}
    return {"chart": {"spec": {**spec, "sourceRef": source}}}


def own_values(release: Object, addon: AddonPlan) -> list[Resource]:
    """The addon's own manifests that the release reads values from."""
    namespace = release["metadata"]["namespace"]
    named = {("", entry["kind"], namespace, entry["name"]) for entry in release["spec"].get("valuesFrom", ())}
    return [r for r in addon.bundle.objects if identify(r.data) in named] if addon.bundle and named else []
