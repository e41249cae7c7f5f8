"""The conversion of a Kustomization's one HelmRelease to `chart` and `values`."""

from __future__ import annotations

from dataclasses import dataclass, field

from stackgen.base.tree import dig
from stackgen.base.versions import is_exact
from stackgen.compiler.flux.helm_release import INSTALL, UPGRADE
from stackgen.compiler.flux.sources import CHART_LAYER
from stackgen.features.importers.flux.old import OldCluster, chart_reference, source_of
from stackgen.features.importers.flux.overrides import Target
from stackgen.features.importers.flux.text import Brief
from stackgen.model.plan import Identity, Object, identify

_OWN_KEYS = ("values", "valuesFrom")


@dataclass
class ConvertedRelease:
    settings: Object  # the addon's keys
    targets: dict[str, Target] = field(default_factory=dict)
    absorbed: list[Identity] = field(default_factory=list)  # no longer among the manifests


def convert_release(
    addon: str, release: Object, neighbours: list[Object], cluster: OldCluster
) -> ConvertedRelease:
    """Converts a HelmRelease to an addon's `chart`, `values` and overrides.

    The source goes into `chart` if the release has it to itself, and otherwise stays as it is.
    """
    namespace, spec = identify(release).namespace, release.get("spec") or {}
    reference = chart_reference(release) or {}
    wanted = source_of(reference, release)
    source = next((data for data in neighbours if identify(data) == wanted), None)
    template = dig(spec, "chart", "spec") or {}
    chart = _from_url(source, template) if source and wanted.namespace == namespace else None
    converted = ConvertedRelease({}, absorbed=[identify(release)])
    if source and chart and cluster.users_of(wanted) == 1:
        # What can't be read may use the source too.
        unseen = any(unit.build is None for unit in cluster.units.values())
        keeps_name = wanted.kind == "HelmRepository" or unseen
        converted.targets["source"] = _source(addon, source, keeps_name)
        converted.absorbed.append(wanted)
    else:
        chart = _from_reference(wanted, namespace, template)
    converted.settings = {"chart": chart, **{key: spec[key] for key in _OWN_KEYS if spec.get(key)}}
    if "url" in chart and ("branch" in chart or not is_exact(chart.get("version", "1.0.0"))):
        converted.settings["floating"] = True
    old = {**release, "spec": {key: value for key, value in spec.items() if key not in _OWN_KEYS}}
    built = {"releaseName": addon, "interval": "10m", "timeout": "5m", "install": INSTALL, "upgrade": UPGRADE}
    converted.targets["helmRelease"] = Target(
        old, {"name": addon, "namespace": namespace}, _chart_fields(chart, reference, spec) | built
    )
    return converted


def _from_url(source: Object, template: Object) -> Object | None:
    """Returns the `chart` that stands for a source, or None if no form of `chart` does."""
    url, ref = str(dig(source, "spec", "url")), dig(source, "spec", "ref")
    ref = ref if isinstance(ref, dict) else {}
    chart: Object | None = None
    if source["kind"] == "HelmRepository" and url.startswith(("http://", "https://")):
        chart = {"name": template.get("chart"), "version": template.get("version") or "*"}
    elif source["kind"] == "GitRepository" and list(ref) in (["tag"], ["branch"], ["commit"]):
        chart = {"path": template.get("chart"), **ref}
    elif source["kind"] == "OCIRepository":
        version = str(ref.get("tag") or ref.get("semver") or "").replace("_", "+")
        forms = (
            (["digest"], ["digest", "tag"], ["tag"]) if is_exact(version) or not version else (["semver"],)
        )
        if sorted(ref) in forms:
            given = {"version": version, "digest": ref.get("digest")}
            chart = {key: value for key, value in given.items() if value}
    if chart and (secret := dig(source, "spec", "secretRef", "name")):
        chart["secretRef"] = secret
    return {"url": url, **chart} if chart else None


def _from_reference(source: Identity, namespace: str, template: Object) -> Object:
    reference = Brief(kind=source.kind, name=source.name)
    if source.namespace != namespace:
        reference["namespace"] = source.namespace
    if source.kind == "HelmRepository":
        version = template.get("version") or "*"
        return {"sourceRef": reference, "name": template.get("chart"), "version": version}
    return {"sourceRef": reference, **({"path": template.get("chart")} if template else {})}


def _chart_fields(chart: Object, reference: Object, spec: Object) -> Object:
    if "chartRef" in spec:
        return {"chartRef": reference}
    if "path" in chart:
        fields = {"chart": chart["path"], "reconcileStrategy": "Revision"}
    else:
        fields = {"chart": chart.get("name"), "version": chart.get("version")}
    return {"chart": {"spec": {**fields, "sourceRef": reference}}}


def _source(addon: str, source: Object, keeps_name: bool) -> Target:
    identity = identify(source)
    spec = {key: source["spec"][key] for key in ("url", "ref", "secretRef") if key in source["spec"]}
    spec |= {
        "interval": "10m",
        **({"layerSelector": CHART_LAYER} if identity.kind == "OCIRepository" else {}),
    }
    name = identity.name  # as if stackgen chose it, so that nothing overrides stackgen's choice
    if keeps_name:
        name = addon if identity.kind == "HelmRepository" else ""
    return Target(source, {"name": name, "namespace": identity.namespace}, spec)
