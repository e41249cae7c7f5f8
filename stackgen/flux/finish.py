"""The last step for each object of an addon: overrides, then the check."""

from __future__ import annotations

from stackgen.flux.kinds import SOURCES
from stackgen.flux.schema import conform, has_field
from stackgen.model.plan import AddonPlan, ClusterPlan, Object
from stackgen.model.tree import derive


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
