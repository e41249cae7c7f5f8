"""The last step for each object of an addon: overrides, then the checks."""

from __future__ import annotations

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import derive, dig, locate
from stackgen.compiler.flux.kinds import SOURCES
from stackgen.compiler.flux.schema import conform, has_field
from stackgen.model.plan import AddonPlan, ClusterPlan, Object

_REFERENCES = (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef"))


def with_defaults(key: str, built: Object, addon: AddonPlan, cluster: ClusterPlan) -> Object:
    """`defaults.source` serves every kind of source, so each kind takes only the fields that it has."""
    result = addon.defaults(key, built)
    if key != "source" or result is built:
        return result
    version = cluster.flux_version
    kept = {
        name: value
        for name, value in result["spec"].items()
        if has_field(built["kind"], name, version) or not any(has_field(k, name, version) for k in SOURCES)
    }
    return derive({**result, "spec": derive(kept, result["spec"])}, result)


def with_spec(built: Object, **fields: object) -> Object:
    """A copy with more fields, in which the others still know where they were written."""
    return derive({**built, "spec": derive({**built["spec"], **fields}, built["spec"])}, built)


def finish(key: str, built: Object, addon: AddonPlan, cluster: ClusterPlan) -> Object:
    return conform(addon.override(key, built), cluster.flux_version, addon.mark)


def with_last_patches(built: Object, patches: list[Object]) -> Object:
    """After the overrides, which replace lists whole."""
    if not patches:
        return built
    if built["kind"] == "HelmRelease":
        earlier = built["spec"].get("postRenderers") or ()
        return with_spec(built, postRenderers=[*earlier, {"kustomize": {"patches": patches}}])
    return with_spec(built, patches=[*(built["spec"].get("patches") or ()), *patches])


def check_lockdown(data: Object, mark: Mark, *, of_addon: bool = False) -> None:
    """What controllers with --no-cross-namespace-refs and --default-service-account would refuse."""
    if data["kind"] in SOURCES:
        return
    subject, namespace = f"{data['kind']} {data['metadata']['name']}", data["metadata"]["namespace"]
    if not data["spec"].get("serviceAccountName"):
        where = "on the spoke" if "kubeConfig" in data["spec"] else f"in namespace {namespace}"
        own = ", or the addon's `serviceAccount`," if of_addon else ""
        hint = f"set flux.serviceAccount{own} to an account {where}"
        raise InputError(f"under lockdown, {subject} would have no rights", mark, hint)
    for path in _REFERENCES:
        if dig(data["spec"], *path, "namespace") not in (None, namespace):
            message = f"under lockdown, {subject} can't use a source in another namespace"
            raise InputError(message, locate(data, "spec", *path) or mark, f"use one in {namespace}")
