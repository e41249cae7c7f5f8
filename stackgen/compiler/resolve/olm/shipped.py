"""The objects that a bundle ships beside its ClusterServiceVersion."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.compiler.resolve.olm.bundle import Manifest, OperatorBundle
from stackgen.compiler.resolve.olm.definitions import Webhook
from stackgen.compiler.resolve.olm.node import Node
from stackgen.compiler.resolve.olm.objects import Made, filled
from stackgen.compiler.resolve.olm.webhooks import convert_through
from stackgen.model.plan import Object

CRD = "CustomResourceDefinition"

_MOVED = (
    "ConfigMap",
    "NetworkPolicy",
    "PodDisruptionBudget",
    "PodMonitor",
    "PrometheusRule",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
    "ServiceMonitor",
)
_CLUSTER_SCOPED = (
    "ClusterRole",
    "ClusterRoleBinding",
    "ConsoleCLIDownload",
    "ConsoleLink",
    "ConsolePlugin",
    "ConsoleQuickStart",
    "ConsoleYAMLSample",
    "PriorityClass",
    CRD,
)
_KEEPS_NAMESPACE = ("VerticalPodAutoscaler",)
_SET_BY_THE_SERVER = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")


def owned_crds(bundle: OperatorBundle, csv: Node) -> set[str]:
    """Returns the names of the CRDs that the operator owns, and reports those that the bundle lacks."""
    present = {manifest.name for manifest in bundle.manifests if manifest.kind == CRD}
    owned = set()
    for entry in csv.get("spec", "customresourcedefinitions", "owned").items():
        named = entry.need("name")
        if name := named.text():
            owned.add(name)
            if name not in present and bundle.complete:
                named.refuse(f"the owned CRD '{name}' is not in the bundle", "add it to manifests/")
    return owned


def shipped_objects(bundle: OperatorBundle, namespace: str, converters: dict[str, Webhook]) -> Iterator[Made]:
    """Yields the bundle's other manifests, ready to apply, and reports kinds that a bundle can't hold."""
    crds: dict[str, Node] = {}
    for manifest in bundle.manifests:
        kind, name, node = manifest.kind, manifest.name, manifest.node
        if kind not in _MOVED + _CLUSTER_SCOPED + _KEEPS_NAMESPACE:
            _refuse_kind(manifest)
        elif kind != CRD:
            yield Made(_placed(manifest, namespace), node.mark)
        elif crds.setdefault(name, node) is not node:
            node.refuse(f"duplicate CRD '{name}'", f"it is first at {crds[name].mark}; keep one")
        else:
            yield Made(_crd(manifest, namespace, converters.get(name)), node.mark)


def _refuse_kind(manifest: Manifest) -> None:
    hint = "take it out of the bundle, and put it in an addon of plain manifests"
    if manifest.kind == "OperatorCondition":
        hint = "only OLM serves this kind; take it out of the bundle"
    manifest.node.get("kind").refuse(f"a bundle can't hold the {manifest.kind} '{manifest.name}'", hint)


def _placed(manifest: Manifest, namespace: str) -> Object:
    data: Object = manifest.node.copy()
    data.pop("status", None)
    written, metadata = manifest.node.get("metadata"), data["metadata"]
    for key in (*_SET_BY_THE_SERVER, "namespace", "labels", "annotations"):
        metadata.pop(key, None)
    if manifest.kind in _KEEPS_NAMESPACE:
        namespace = written.get("namespace").text() or namespace
    metadata |= filled(
        name=manifest.name,
        namespace="" if manifest.kind in _CLUSTER_SCOPED else namespace,
        labels=written.get("labels").labels(),
        annotations=written.get("annotations").labels(),
    )
    data["apiVersion"] = manifest.node.get("apiVersion").text()
    return data


def _crd(manifest: Manifest, namespace: str, converter: Webhook | None) -> Object:
    version, spec = manifest.node.get("apiVersion"), manifest.node.need("spec")
    if version.text() != "apiextensions.k8s.io/v1":
        message = f"the CRD '{manifest.name}' is {version.text()}, which Kubernetes doesn't serve"
        version.refuse(message, "take a release of the bundle with apiextensions.k8s.io/v1")
    data, preserves = _placed(manifest, namespace), spec.get("preserveUnknownFields")
    if converter:
        if preserves.flag():
            message = (
                f"the CRD '{manifest.name}' has a conversion webhook, so it can't preserve unknown fields"
            )
            preserves.refuse(message, "remove 'preserveUnknownFields'")
        convert_through(converter, data, namespace)
    return data
