"""The Kubernetes kinds that describe a cluster."""

from __future__ import annotations

from typing import Any, NamedTuple

from stackgen.base.tree import dig

HUB = "stackgen/hub"
CONTEXT = "stackgen/context"
SOURCE = "stackgen/source"


class Kind(NamedTuple):
    group: str
    kind: str
    plural: str
    versions: tuple[str, ...]  # the newest first


KINDS = {
    "capi": Kind("cluster.x-k8s.io", "Cluster", "clusters", ("v1beta2", "v1beta1")),
    "ocm": Kind("cluster.open-cluster-management.io", "ManagedCluster", "managedclusters", ("v1",)),
    "clusterprofile": Kind("multicluster.x-k8s.io", "ClusterProfile", "clusterprofiles", ("v1alpha1",)),
}
_SOURCES = {(kind.group, kind.kind): source for source, kind in KINDS.items()}


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str


def identity(data: Any) -> Identity:
    group = str(dig(data, "apiVersion")).rpartition("/")[0]
    namespace, name = (str(dig(data, "metadata", key) or "") for key in ("namespace", "name"))
    return Identity(group, str(dig(data, "kind")), namespace, name)


def source_of(data: Any) -> str | None:
    """Returns the object's key in KINDS, or None if it doesn't describe a cluster."""
    return _SOURCES.get(identity(data)[:2])


def referred_to(cluster: Any, field: str) -> Identity | None:
    """Returns the object that a Cluster API cluster's `controlPlaneRef` or `infrastructureRef` names.

    In v1beta2 a reference has a group in place of an apiVersion.
    """
    reference = dig(cluster, "spec", field)
    if not dig(reference, "name"):
        return None
    group = reference.get("apiGroup") or str(reference.get("apiVersion")).rpartition("/")[0]
    namespace = reference.get("namespace") or identity(cluster).namespace
    return Identity(str(group), str(reference.get("kind")), str(namespace), str(reference["name"]))
