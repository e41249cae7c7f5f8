"""Gates: objects that stay unhealthy until a test opens them, in place of a slow workload."""

from tests.bed import waiting
from tests.bed.cluster import Cluster, Object

GROUP = "bed.example.com"


def definition(kind: str, group: str, scope: str, status: Object | None = None) -> Object:
    """Return a CRD that takes any `spec`; new objects start with `status`."""
    plural = f"{kind.lower()}s"
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fields = {"spec": anything, "status": anything | ({"default": status} if status else {})}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def install(cluster: Cluster) -> None:
    cluster.apply(definition("Gate", GROUP, "Namespaced", status={"observedGeneration": 0}))
    waiting.until(lambda: cluster.client.get(f"/apis/{GROUP}/v1/gates").is_success, "the Gate CRD")


def manifest(name: str, value: str) -> Object:
    """Return a gate. It starts closed, and a new `value` closes it again."""
    return {"apiVersion": f"{GROUP}/v1", "kind": "Gate", "metadata": {"name": name}, "spec": {"value": value}}


def is_closed(cluster: Cluster, name: str, namespace: str) -> bool:
    gate = cluster.find("Gate", name, namespace)
    return gate is not None and gate["status"]["observedGeneration"] != gate["metadata"]["generation"]


def let_through(cluster: Cluster, name: str, namespace: str) -> None:
    generation = cluster.get("Gate", name, namespace)["metadata"]["generation"]
    cluster.patch("Gate", f"{name}/status", namespace, {"status": {"observedGeneration": generation}})
