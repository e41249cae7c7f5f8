"""The conversion of a Kustomization's one HelmRelease to `chart` and `values`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dig
from stackgen.base.versions import is_exact, parse_range
from stackgen.compiler.flux.helm_release import INSTALL, UPGRADE
from stackgen.compiler.flux.schema import conform
from stackgen.compiler.flux.sources import CHART_LAYER
from stackgen.features.importers.flux.bootstrap import source_of
from stackgen.features.importers.flux.build import Item
from stackgen.features.importers.flux.notes import MARKER, Note, key_in, markers, note_of, noted
from stackgen.features.importers.flux.old import OldCluster, chart_reference
from stackgen.features.importers.flux.overrides import Target
from stackgen.features.importers.flux.pieces import Writer
from stackgen.features.importers.flux.text import Brief
from stackgen.model.flux_versions import NEWEST, FluxVersion
from stackgen.model.inputs.addon import has_flux_variable
from stackgen.model.plan import Identity, Object, identify
from stackgen.yamlio.emit import emit

_OWN_KEYS = ("values", "valuesFrom")


@dataclass
class ConvertedRelease:
    settings: Object  # the addon's keys
    targets: dict[str, Target] = field(default_factory=dict)
    absorbed: list[Identity] = field(default_factory=list)  # no longer among the manifests


def is_convertible(release: Object) -> bool:
    """Tells whether stackgen could write a HelmRelease. It can't where a variable stands in a typed field."""
    reference, version = chart_reference(release), dig(release, "spec", "chart", "spec", "version")
    try:
        conform(release, FluxVersion(NEWEST), Mark(""))
        parse_range("*" if has_flux_variable(str(version)) else str(version or "*"))
        emit(release)
    except (InputError, KeyError):
        return False
    return bool(reference) and "$" not in f"{identify(release)} {reference}"


def convert_release(
    addon: str,
    item: Item,
    neighbours: Mapping[Identity, Item],
    writer: Writer,
    cluster: OldCluster,
    account: str | None,
) -> ConvertedRelease:
    """Converts a HelmRelease to the `chart`, `values` and overrides of an addon or an entry of `charts`.

    The source goes into `chart` if the release has it to itself, and otherwise stays as it is.
    """
    release = writer.restored(item)
    namespace, spec = identify(release).namespace, dict(release["spec"])
    if default := cluster.bootstrap.default_account:
        spec.setdefault("serviceAccountName", default)
    reference = chart_reference(release) or {}
    wanted = source_of(reference, release)
    source = writer.restored(neighbours[wanted]) if wanted in neighbours else None
    template = dig(spec, "chart", "spec") or {}
    chart = (
        _from_url(source, template)
        if source and wanted.namespace == namespace and _is_plain(source) and "${" not in repr(template)
        else None
    )
    converted = ConvertedRelease({}, absorbed=[identify(release)])
    if source and chart and cluster.users[wanted] == 1:
        # What can't be read may use the source too.
        unseen = any(unit.build is None or unit.build.remote for unit in cluster.units.values())
        keeps_name = wanted.kind == "HelmRepository" or unseen
        converted.targets["source"] = _source(addon, source, keeps_name)
        converted.absorbed.append(wanted)
    else:
        chart = _from_reference(wanted, namespace, template)
    pin = dig(source, "spec", "ref") if "url" in chart and wanted.kind != "HelmRepository" else template
    chart = {key if key == "sourceRef" else _with_note(key, pin): value for key, value in chart.items()}
    converted.settings = {"chart": chart, **{key: x for key, x in spec.items() if key in _OWN_KEYS and x}}
    if "url" in chart and ("branch" in chart or not is_exact(chart.get("version", "1.0.0"))):
        converted.settings["floating"] = True
    old = {**release, "spec": {key: value for key, value in spec.items() if key not in _OWN_KEYS}}
    built = {"releaseName": addon, "interval": "10m", "timeout": "5m", "install": INSTALL, "upgrade": UPGRADE}
    built |= {"serviceAccountName": account} if account else {}
    converted.targets["helmRelease"] = Target(
        old, {"name": addon, "namespace": namespace}, _chart_fields(chart, reference, spec) | built
    )
    return converted


def _is_plain(source: Object) -> bool:
    """Tells whether `chart` can say all of a source: it has no variable, and no marker but on a tag."""
    tag = note_of(key_in(dig(source, "spec", "ref"), "tag")) or Note()
    return "${" not in repr(source) and markers(source) == MARKER.findall(tag.after)


def _with_note(key: str, pin: Object | None) -> str:
    """Returns a key of `chart` with the comments of the old field that it stands for."""
    names = ("version", "tag", "semver") if key == "version" else (key,)
    return noted(key, next(filter(None, (note_of(key_in(pin, name)) for name in names)), None))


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
