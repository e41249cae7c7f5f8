"""What a Flux Kustomization's own fields do to the objects in its folder."""

from __future__ import annotations

from stackgen.errors import Mark
from stackgen.manifests.kustomize import read_inline, transform
from stackgen.manifests.patching import apply_patch
from stackgen.model.plan import Object, Resource
from stackgen.model.tree import dig


def as_applied(resources: list[Resource], spec: Object, mark: Mark | None) -> list[Resource]:
    for patch in spec.get("patches") or ():
        resources, _ = apply_patch(
            resources, read_inline(str(dig(patch, "patch")), mark), dig(patch, "target"), mark
        )
    config = {
        "namespace": spec.get("targetNamespace"),
        **{key: spec.get(key) for key in ("namePrefix", "nameSuffix")},
    }
    return [transform(resource, config) for resource in resources] if any(config.values()) else resources
