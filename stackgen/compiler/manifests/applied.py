"""What a Flux Kustomization's own fields do to the objects in its folder."""

from __future__ import annotations

from stackgen.base.errors import Mark
from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import read_inline, transform
from stackgen.compiler.manifests.patching import apply_patch, changed
from stackgen.compiler.manifests.substitution import with_names
from stackgen.compiler.manifests.workloads import is_workload_patch
from stackgen.model.plan import Object, Resource


def as_applied(resources: list[Resource], spec: Object, mark: Mark | None) -> list[Resource]:
    """Returns the objects as a Flux Kustomization with this `spec` patches, places and names them."""
    for patch in spec.get("patches") or ():
        if is_workload_patch(patch):  # it changes only pod specs, by steps that are not worked out here
            continue
        resources, _ = apply_patch(
            resources, read_inline(str(dig(patch, "patch")), mark), dig(patch, "target"), mark
        )
    config = {
        "namespace": spec.get("targetNamespace"),
        **{key: spec.get(key) for key in ("namePrefix", "nameSuffix")},
    }
    if any(config.values()):
        resources = [transform(resource, config) for resource in resources]
    if post_build := spec.get("postBuild"):
        resources = [changed(resource, with_names(resource.data, post_build)) for resource in resources]
    return resources


def applied_objects(
    made: list[Resource], manifests: list[Resource], own: Object, applier: Object, mark: Mark | None
) -> list[Resource]:
    """Returns an addon's objects as Flux applies them.

    The addon's `own` Kustomization applies the `made` objects. `applier` applies the manifests, and is either
    that one or another that takes them on.
    """
    if applier is own:
        return as_applied(made + manifests, own["spec"], mark)
    return as_applied(made, own["spec"], mark) + as_applied(manifests, applier["spec"], mark)
