"""What a Flux Kustomization's own fields do to the objects in its folder."""

from __future__ import annotations

from dataclasses import replace

from stackgen.base.errors import Mark
from stackgen.base.tree import dig
from stackgen.compiler.manifests.entries import read_inline
from stackgen.compiler.manifests.kinds import is_cluster_scoped
from stackgen.compiler.manifests.patching import apply_patch, with_metadata
from stackgen.compiler.manifests.substitution import with_names
from stackgen.compiler.manifests.transformers import transform
from stackgen.compiler.manifests.workloads import is_workload_patch
from stackgen.model.plan import Object, Resource

_LOCAL = "config.kubernetes.io/local-config"  # kustomize leaves such an object out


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
        resources = [replace(resource, data=with_names(resource.data, post_build)) for resource in resources]
    return [
        with_metadata(x, namespace=None)
        if x.data["metadata"].get("namespace") and is_cluster_scoped(x.data)
        else x
        for x in resources
        if dig(x.data, "metadata", "annotations", _LOCAL) in (None, "false")
    ]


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
