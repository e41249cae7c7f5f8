"""Objects that stand in for what a rehearsal can't know: secrets, operators' CRDs, nodes and the like."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any

from stackgen.base.tree import dig
from stackgen.compiler.manifests.secrets import is_encrypted
from stackgen.deep.content.contents import Item
from stackgen.deep.content.values import text_in
from stackgen.features.rehearse.needs import ACCOUNT, Need, bare
from stackgen.model.plan import Object

ANY_OBJECT = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"

_ENCRYPTED = "ENC[AES256_GCM,"
_BARE: dict[str, tuple[str, Object]] = {
    "Namespace": ("v1", {}),
    ACCOUNT: ("v1", {}),
    "PriorityClass": ("scheduling.k8s.io/v1", {"value": 0}),
    "RuntimeClass": ("node.k8s.io/v1", {"handler": "placeholder"}),
    "PersistentVolumeClaim": (
        "v1",
        {"spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}},
    ),
}


def placeholder_for(need: Need) -> Object | None:
    """Returns the simplest object that meets a need, if the control plane would miss it."""
    if need.kind not in _BARE:
        return None
    api_version, rest = _BARE[need.kind]
    return bare(api_version, need) | rest


def growing_class(need: Need, *, is_default: bool) -> Object:
    """Returns a StorageClass whose claims may grow."""
    metadata = {"name": need.name, "annotations": {DEFAULT_CLASS: str(is_default).lower()}}
    rest = {"metadata": metadata, "provisioner": "rehearsal.stackgen", "allowVolumeExpansion": True}
    return bare("storage.k8s.io/v1", need) | rest


def placeholder_text(key: str) -> str:
    """Returns a made-up value for a key. That for a file is valid as JSON and as Helm's values."""
    return "{}" if re.search(r"(?:json|\.ya?ml|dockercfg|^values)$", key) else "placeholder"


def without_encryption(data: Object) -> Object | None:
    """Returns an object with placeholders for what SOPS has encrypted, or None if nothing is."""
    if data["kind"] != "Secret":
        return (
            _replaced({key: x for key, x in data.items() if key != "sops"}, "")
            if is_encrypted(data)
            else None
        )
    keys = [key for part in ("data", "stringData") if isinstance(data.get(part), dict) for key in data[part]]
    sealed = [key for key in keys if _ENCRYPTED in (text_in(data, key) or "")]
    if not sealed and not is_encrypted(data):
        return None
    plain = {key: x for key, x in data.items() if key not in ("sops", "data", "stringData")}
    kept = {
        part: {key: x for key, x in data[part].items() if key not in sealed and not key.startswith("sops_")}
        for part in ("data", "stringData")
        if isinstance(data.get(part), dict)
    }
    made_up = {key: _encoded(placeholder_text(key)) for key in sealed if not key.startswith("sops_")}
    return {**_replaced(plain, ""), **kept, "data": kept.get("data", {}) | made_up}


def values_holder(need: Need, entries: Iterable[Object]) -> Object:
    """Returns a ConfigMap or Secret with the keys that some `valuesFrom` entries read."""
    texts = {
        str(x.get("valuesKey") or "values.yaml"): "placeholder" if x.get("targetPath") else "{}"
        for x in entries
    }
    return bare("v1", need) | {"stringData" if need.kind == "Secret" else "data": texts}


def stub_crd(need: Need, users: Sequence[Item]) -> Object:
    """Returns a CRD that takes any object of a kind, in the versions that its `users` have."""
    kind, _, group = need.name.partition(".")
    plural = re.sub("(?<=[^aeiou])ys$", "ies", re.sub("(s|x|ch|sh)$", r"\1e", kind.lower()) + "s")
    versions = sorted({item.data["apiVersion"].rpartition("/")[2] for item in users})
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": need.kind,
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced" if all(item.identity().namespace for item in users) else "Cluster",
            "versions": [
                {"name": x, "served": True, "storage": x == versions[0], "schema": ANY_OBJECT}
                for x in versions
            ],
        },
    }


def borrowed(item: Item) -> Object:
    """Returns another addon's object, ready to be applied without that addon."""
    identity = item.identity()
    metadata = bare("", Need(*identity[1:]))["metadata"] | {"labels": dig(item.data, "metadata", "labels")}
    approval = dig(item.data, "metadata", "annotations", "api-approved.kubernetes.io")
    metadata |= {"annotations": {"api-approved.kubernetes.io": approval}} if approval else {}
    return {**(without_encryption(item.data) or item.data), "metadata": metadata}


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _replaced(node: Any, key: str) -> Any:
    if isinstance(node, dict):
        return {name: _replaced(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_replaced(value, key) for value in node]
    if not isinstance(node, str) or not node.startswith(_ENCRYPTED):
        return node
    return {"int]": 1, "float]": 1.0, "bool]": False}.get(node.rpartition("type:")[2], placeholder_text(key))
