"""The last step for each object of an addon: overrides, then the checks."""

from __future__ import annotations

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import derive, dig, locate
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.kinds import SOURCES
from stackgen.compiler.flux.schema import conform, has_field
from stackgen.model.plan import AddonPlan, Object

_REFERENCES = (("sourceRef",), ("chartRef",), ("chart", "spec", "sourceRef"))


def with_defaults(key: str, built: Object, addon: AddonPlan, context: FluxContext) -> Object:
    """Apply the fleet's `defaults`. A source takes only those fields of `defaults.source` that it has."""
    result = addon.defaults(key, built)
    if key != "source" or result is built:
        return result
    version = context.flux_version
    kept = {
        name: value
        for name, value in result["spec"].items()
        if has_field(built["kind"], name, version) or not any(has_field(k, name, version) for k in SOURCES)
    }
    return derive({**result, "spec": derive(kept, result["spec"])}, result)


def with_spec(built: Object, **fields: object) -> Object:
    """Return a copy with more fields, in which the others still know where they were written."""
    return derive({**built, "spec": derive({**built["spec"], **fields}, built["spec"])}, built)


def finish(key: str, built: Object, addon: AddonPlan, context: FluxContext) -> Object:
    """Apply the addon's `flux` overrides, and check the result against the cluster's Flux."""
    return conform(addon.override(key, built), context.flux_version, addon.mark)


def finish_root(key: str, built: Object, context: FluxContext, fixed: Object | None) -> Object:
    """Apply `flux.root` to one of the cluster's own objects, and check the result.

    That key is written for sync.yaml. Other objects take it too, but keep their name and what is `fixed`.
    """
    assert context.root_override, "this object differs by cluster, so its addon must not be shared"
    override, mark = context.root_override
    result = override(key, built)
    if fixed is not None and result is not built:
        place = {field: built["metadata"][field] for field in ("name", "namespace")}
        result = derive({**result, "metadata": {**result["metadata"], **place}}, result)
    result = conform(with_spec(result, **fixed) if fixed else result, context.flux_version, mark)
    if context.lockdown:
        check_lockdown(result, mark)
    return result


def with_last_patches(built: Object, patches: list[Object]) -> Object:
    """Append patches to a finished object. An override would have replaced them with the whole list."""
    if not patches:
        return built
    if built["kind"] == "HelmRelease":
        earlier = built["spec"].get("postRenderers") or ()
        return with_spec(built, postRenderers=[*earlier, {"kustomize": {"patches": patches}}])
    return with_spec(built, patches=[*(built["spec"].get("patches") or ()), *patches])


def check_lockdown(data: Object, mark: Mark, *, of_addon: bool = False) -> None:
    """Raise for what controllers with --no-cross-namespace-refs and --default-service-account refuse."""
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
