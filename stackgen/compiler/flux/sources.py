"""The source of an addon's chart or manifests."""

from __future__ import annotations

from stackgen.base.errors import InputError
from stackgen.base.tree import dig, locate
from stackgen.base.versions import is_exact
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import finish, with_defaults, with_spec
from stackgen.compiler.flux.kinds import flux_object, secret
from stackgen.model.digest import digest_of
from stackgen.model.inputs.addon import Chart, Remote, Source
from stackgen.model.layout import chart_tag
from stackgen.model.plan import AddonPlan, Object
from stackgen.yamlio.emit import emit

CHART_LAYER = {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"}
# Flux clones all history to find a commit, at every interval. It retries a failure without waiting for that.
NEVER = "8760h"


def build_source(remote: Chart | Source, namespace: str, addon: AddonPlan, context: FluxContext) -> Object:
    prefix = context.name(addon.flux_name)
    kind, spec = _chart_source(remote) if isinstance(remote, Chart) else _manifest_source(remote)
    key = "chart" if isinstance(remote, Chart) else "source"
    spec |= {
        "interval": "10m",
        "secretRef": secret(remote.secret_ref),
        "verify": dig(addon.settings, key, "verify"),
    }
    name = _name(prefix, spec)
    # Without this, a new chart version is not found until the index is next fetched.
    refetch = {"reconcile.fluxcd.io/requestedAt": version_of(remote)} if kind == "HelmRepository" else {}
    built = flux_object(kind, name, namespace, spec, labels=context.labels, annotations=refetch)
    built = with_defaults("source", built, addon, context)
    usual = dig(built, "spec", "interval")
    pinned = kind == "GitRepository" and "commit" in spec["ref"]
    built = finish("source", with_spec(built, interval=NEVER) if pinned else built, addon, context)
    if built["metadata"]["name"] == name:
        built["metadata"] = {**built["metadata"], "name": _name(prefix, built["spec"])}
    if kind == "GitRepository":
        built = _verifiable(built, addon)
        if pinned and not dig(built, "spec", "ref", "commit") and built["spec"]["interval"] == NEVER:
            built = with_spec(built, interval=usual)
    return built


def _verifiable(source: Object, addon: AddonPlan) -> Object:
    """Drop the commit from a source whose tag Flux must verify, since with a commit it reads no tag."""
    ref = source["spec"].get("ref") or {}
    if dig(source, "spec", "verify", "mode") not in ("Tag", "TagAndHEAD"):
        return source
    if ref.keys().isdisjoint(("tag", "semver", "name")):
        mark = locate(source, "spec", "verify", "mode") or addon.mark
        raise InputError("Flux can't verify a tag without one", mark, "name a `tag`, or use the mode HEAD")
    return with_spec(source, ref={key: value for key, value in ref.items() if key != "commit"})


def _name(addon: str, spec: Object) -> str:
    """Name a source after its pin, so that whatever uses it gets a new generation with a new pin."""
    if "ref" not in spec:
        return addon
    return f"{addon}-{digest_of(emit({'ref': spec['ref'], 'url': spec['url']}))[:8]}"


def _chart_source(chart: Chart) -> tuple[str, Object]:
    if chart.path:
        return "GitRepository", {"url": chart.url, "ref": _ref(chart)}
    if not str(chart.url).startswith("oci://"):
        return "HelmRepository", {"url": chart.url}
    ref = _ref(chart)
    if chart.version and is_exact(chart.version):
        ref["tag"] = chart_tag(chart.version)
    elif chart.version:
        ref["semver"] = chart.version
    return "OCIRepository", {"url": chart.url, "ref": ref, "layerSelector": CHART_LAYER}


def _manifest_source(source: Source) -> tuple[str, Object]:
    if source.bucket:
        place = {"bucketName": source.bucket, "endpoint": source.endpoint, "region": source.region}
        return "Bucket", {**place, "provider": source.provider}
    kind = "OCIRepository" if str(source.url).startswith("oci://") else "GitRepository"
    return kind, {"url": source.url, "ref": _ref(source), "provider": source.provider}


def _ref(remote: Remote) -> Object:
    given = {"tag": remote.tag, "branch": remote.branch, "commit": remote.commit, "digest": remote.digest}
    return {key: value for key, value in given.items() if value}


def version_of(remote: Chart | Source) -> str | None:
    """Return what people call a pin: its version, tag or branch, or else the start of its hash."""
    version = remote.version if isinstance(remote, Chart) else None
    pin = remote.commit or (remote.digest or "").partition(":")[2]
    if remote.branch and pin:
        return f"{remote.branch}+{pin[:12]}"
    return version or remote.tag or remote.branch or pin[:12] or None
