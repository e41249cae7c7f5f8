"""The Flux kinds that stackgen writes."""

from __future__ import annotations

from stackgen.model.flux_names import name_of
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
    """Return a Flux object without the fields that are None, and without empty labels or annotations."""
    return {
        "apiVersion": API_VERSIONS[kind],
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, **{k: v for k, v in metadata.items() if v}},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def reference(target: Object, namespace: str) -> Object:
    """Return the reference by which an object in `namespace` names `target`."""
    return {"kind": target["kind"], **reference_to(name_of(target), namespace)}


def reference_to(target: tuple[str, str], namespace: str) -> Object:
    """Return a reference without a kind, as in `dependsOn`, from an object in `namespace`."""
    home, name = target
    return {"name": name} if home == namespace else {"name": name, "namespace": home}


def secret(name: str | None) -> Object | None:
    return {"name": name} if name else None


def any_patch(target: Object, metadata: Object, **rest: object) -> Object:
    """Return a patch for whatever `target` selects. Kustomize then ignores its own kind and name."""
    body = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", **metadata}, **rest}
    return {"patch": emit(body), "target": target}
