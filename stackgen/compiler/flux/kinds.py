"""The Flux kinds that stackgen writes."""

from __future__ import annotations

from stackgen.model.plan import Object
from stackgen.yamlio.emit import emit

API_VERSIONS = {
    "Bucket": "source.toolkit.fluxcd.io/v1",
    "GitRepository": "source.toolkit.fluxcd.io/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    "HelmRepository": "source.toolkit.fluxcd.io/v1",
    "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
    "OCIRepository": "source.toolkit.fluxcd.io/v1",
}
SOURCES = ("Bucket", "GitRepository", "HelmRepository", "OCIRepository")


def flux_object(kind: str, name: str, namespace: str, spec: Object, **metadata: Object) -> Object:
    """Fields that are None, and empty labels or annotations, are left out."""
    return {
        "apiVersion": API_VERSIONS[kind],
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, **{k: v for k, v in metadata.items() if v}},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def reference(target: Object, namespace: str, *, kind: bool = True) -> Object:
    """How an object in `namespace` names `target`."""
    metadata = target["metadata"]
    found = {"kind": target["kind"], "name": metadata["name"]} if kind else {"name": metadata["name"]}
    if metadata["namespace"] != namespace:
        found["namespace"] = metadata["namespace"]
    return found


def secret(name: str | None) -> Object | None:
    return {"name": name} if name else None


def any_patch(target: Object, metadata: Object, **rest: object) -> Object:
    """With a target, kustomize ignores the patch's own kind and name."""
    body = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}, **rest}
    return {"patch": emit(body), "target": target}
