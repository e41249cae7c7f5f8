"""Fields that the API server refuses to change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.model.plan import Object, identify

_SELECTOR = {"spec.selector": None}
_FIELDS: dict[tuple[str, str], dict[str, Any]] = {  # with the default of each
    ("apps", "Deployment"): _SELECTOR,
    ("apps", "DaemonSet"): _SELECTOR,
    ("apps", "ReplicaSet"): _SELECTOR,
    ("apps", "StatefulSet"): {
        **_SELECTOR,
        "spec.serviceName": None,
        "spec.podManagementPolicy": "OrderedReady",
        "spec.volumeClaimTemplates": None,
    },
    ("batch", "Job"): {**_SELECTOR, "spec.template": None, "spec.completionMode": "NonIndexed"},
    ("", "Secret"): {"type": "Opaque"},
    ("", "PersistentVolumeClaim"): {
        "spec.accessModes": None,
        "spec.storageClassName": None,
        "spec.volumeMode": "Filesystem",
        "spec.selector": None,
    },
    ("rbac.authorization.k8s.io", "RoleBinding"): {"roleRef.kind": None, "roleRef.name": None},
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"): {"roleRef.name": None},
    ("storage.k8s.io", "StorageClass"): {
        "provisioner": None,
        "parameters": None,
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "Immediate",
    },
    ("storage.k8s.io", "CSIDriver"): {
        "spec.attachRequired": True,
        "spec.volumeLifecycleModes": ["Persistent"],
    },
    ("scheduling.k8s.io", "PriorityClass"): {"value": 0, "preemptionPolicy": "PreemptLowerPriority"},
    ("networking.k8s.io", "IngressClass"): {"spec.controller": None},
    ("gateway.networking.k8s.io", "GatewayClass"): {"spec.controllerName": None},
    ("node.k8s.io", "RuntimeClass"): {"handler": None},
}


def immutable_changes(old: Object, new: Object) -> Iterator[str]:
    """Yields the names of the immutable fields that change, but not their values, which may be secret."""
    kind = identify(new)[:2]
    fields = dict(_FIELDS.get(kind, {}))
    if kind in (("", "ConfigMap"), ("", "Secret")) and old.get("immutable") is True:
        fields |= {"immutable": False}
        if "sops" not in new:  # encrypting again changes the text, and maybe not the data
            fields |= dict.fromkeys(("data", "binaryData", "stringData"))
    for path, default in fields.items():
        if _value(old, path, default) != _value(new, path, default):
            yield path
    if kind == ("", "Service"):
        was, now = (dig(each, "spec", "clusterIP") or "" for each in (old, new))
        external = "ExternalName" in (dig(old, "spec", "type"), dig(new, "spec", "type"))
        if was != now and (now or was == "None") and not external:
            yield "spec.clusterIP"


def _value(data: Object, path: str, default: Any) -> Any:
    value = dig(data, *path.split("."))
    if path == "spec.volumeClaimTemplates":
        value = [
            {"metadata": claim.get("metadata"), "spec": _claim(claim.get("spec"))} for claim in maps(value)
        ]
    value = _pruned(value)
    return default if value is None else value


def _claim(spec: Any) -> Any:
    return {"volumeMode": "Filesystem", **spec} if isinstance(spec, dict) else spec


def _pruned(node: Any) -> Any:
    """Drops nulls and empty maps and lists, which to the API server are the same as no value at all."""
    if isinstance(node, dict):
        return {key: kept for key, value in node.items() if (kept := _pruned(value)) is not None} or None
    return [_pruned(item) for item in node] or None if isinstance(node, list) else node
