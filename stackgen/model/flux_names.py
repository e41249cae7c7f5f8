"""The names that Flux derives from HelmReleases and Kustomizations."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterable

from stackgen.base.tree import as_text, dig
from stackgen.model.plan import Object

CLUSTER_API = "cluster.x-k8s.io"
_SET_NAMESPACE = "- op: add\n  path: /metadata/namespace\n  value: "


def is_release(data: Object) -> bool:
    """Tells whether the object is a Flux HelmRelease."""
    return data["kind"] == "HelmRelease" and str(data["apiVersion"]).startswith("helm.toolkit.fluxcd.io/")


def is_kustomization(data: Object) -> bool:
    """Tells whether the object is a Flux Kustomization."""
    return data["kind"] == "Kustomization" and str(data["apiVersion"]).startswith(
        "kustomize.toolkit.fluxcd.io/"
    )


def is_cluster(data: Object) -> bool:
    """Tells whether the object is a Cluster API Cluster."""
    return data["kind"] == "Cluster" and str(data["apiVersion"]).startswith(f"{CLUSTER_API}/")


def is_load_balancer(data: Object) -> bool:
    """Tells whether the object is a Service that holds an outside address."""
    return (data["apiVersion"], data["kind"], dig(data, "spec", "type")) == ("v1", "Service", "LoadBalancer")


def topology_version(data: Object) -> str | None:
    """Returns the Kubernetes version of a Cluster API Cluster that is made from a class, or else None."""
    version = dig(data, "spec", "topology", "version") if is_cluster(data) else None
    return as_text(version) if version else None


def worker_pools(cluster: Object) -> list[str]:
    """Names the worker pools in a Cluster's topology, each after its kind."""
    found = []
    for kind, key in (("MachineDeployment", "machineDeployments"), ("MachinePool", "machinePools")):
        pools = dig(cluster, "spec", "topology", "workers", key)
        found += [
            f"{kind} {as_text(dig(pool, 'name'))}" for pool in (pools if isinstance(pools, list) else ())
        ]
    return sorted(found)


def namespace_patches(namespace: str | None) -> list[Object]:
    """Returns the patches that give a namespace to those objects of a remote source that name none.

    Kustomize takes such objects to be in `default`.

    `targetNamespace` would move them all, and would rename a Namespace among them to the root's.
    """
    return (
        [{"patch": f'{_SET_NAMESPACE}"{namespace}"\n', "target": {"namespace": "default"}}]
        if namespace
        else []
    )


def placement(kustomization: Object) -> str:
    """Describes, as text, the fields that name or place everything that a Kustomization applies."""
    spec = kustomization.get("spec") or {}
    facts = [f"{key} {spec[key]}" for key in ("targetNamespace", "namePrefix", "nameSuffix") if spec.get(key)]
    for patch in (str(dig(entry, "patch")) for entry in spec.get("patches") or ()):
        if patch.startswith(_SET_NAMESPACE):
            facts.append(f"namespace {patch.removeprefix(_SET_NAMESPACE).strip().strip(chr(34))}")
    return ", ".join(facts)


def release_name(release: Object) -> str:
    """Returns the name that helm-controller gives a HelmRelease's Helm release, shortened as it does."""
    name, target = release["metadata"]["name"], dig(release, "spec", "targetNamespace")
    name = str(dig(release, "spec", "releaseName") or (f"{target}-{name}" if target else name))
    return name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def namespace_for(release: Object, field: str) -> str:
    """Returns a HelmRelease's `targetNamespace` or `storageNamespace`.

    Both default to the object's own namespace.
    """
    return str(dig(release, "spec", field) or release["metadata"].get("namespace") or "")


def chart_name(release: Object, neighbours: Iterable[Object]) -> str:
    """Returns the name of a HelmRelease's chart, as near as it can be told offline.

    A chart is taken to be named like its folder or its OCI repository.
    """
    chart = dig(release, "spec", "chart", "spec")
    if (name := posixpath.basename(posixpath.normpath(str(dig(chart, "chart") or ".")))) not in (".", ""):
        return name
    kind, name = (
        dig(dig(chart, "sourceRef") or dig(release, "spec", "chartRef"), key) for key in ("kind", "name")
    )
    for source in neighbours:
        if source["kind"] == kind and source["metadata"]["name"] == name:
            found = dig(source, "spec", "url") or dig(source, "spec", "chart")
            return posixpath.basename(str(found).rstrip("/")).removesuffix(".git")
    return f"{kind}/{name}"


def kubeconfig_of(data: Object) -> str | None:
    """Returns `namespace/name` of the kubeconfig of a HelmRelease or Kustomization, if it has one."""
    access = dig(data, "spec", "kubeConfig")
    if not access:
        return None
    name = dig(access, "secretRef", "name") or dig(access, "configMapRef", "name")
    return f"{data['metadata'].get('namespace') or ''}/{name}"


def name_of(data: Object) -> tuple[str, str]:
    return data["metadata"]["namespace"], data["metadata"]["name"]
