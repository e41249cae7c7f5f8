"""What objects need from their cluster, and what they give it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stackgen.base.tree import dig, walk
from stackgen.compiler.flux.namespaces import BUILT_IN
from stackgen.deep.content.contents import Item, defined_kind, is_crd, maps, texts
from stackgen.model.flux_names import is_kustomization, is_release, namespace_for
from stackgen.model.kubernetes_apis import is_built_in
from stackgen.model.plan import Object

CRD = "CustomResourceDefinition"
ACCOUNT = "ServiceAccount"
NODE = "Node"
# Pods wait for these only on a real node or with real storage, so the control plane never misses them.
UNSEEN = ("ConfigMap", "Secret", "StorageClass")

_POD_SPECS = {
    ("", "Pod"): ("spec",),
    ("batch", "Job"): ("spec", "template", "spec"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template", "spec"),
    **{
        ("apps", x): ("spec", "template", "spec")
        for x in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
    },
}
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
}
FLUX_GROUPS = tuple(f"{name}.toolkit.fluxcd.io" for name in ("source", "kustomize", "helm"))


class Need(NamedTuple):
    """Something that must exist. A CRD's name is `Kind.group`, and a Node's is its labels."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def pod_spec(item: Item) -> Object:
    """Returns the spec of a workload's pods. It is empty for every other object."""
    spec = dig(item.data, *_POD_SPECS[item.kind]) if item.kind in _POD_SPECS else None
    return spec if isinstance(spec, dict) else {}


def given_by(items: Iterable[Item]) -> dict[Need, Item]:
    """Returns the needs that some objects meet, each with its object."""
    given = {}
    for item in items:
        if is_crd(item.data):
            given[_crd(*defined_kind(item.data))] = item
        elif is_release(item.data) and dig(item.data, "spec", "install", "createNamespace"):
            name = namespace_for(item.data, "targetNamespace")
            given.setdefault(Need("Namespace", "", name), Item(bare("v1", Need("Namespace", "", name))))
        elif is_built_in(item.kind[0]):
            given[Need(*item.identity()[1:])] = item
    return given


def bare(api_version: str, need: Need) -> Object:
    metadata = {"name": need.name, **({"namespace": need.namespace} if need.namespace else {})}
    return {"apiVersion": api_version, "kind": need.kind, "metadata": metadata}


def needs_of(item: Item) -> Iterator[Need]:
    """Yields what an object needs, other than what every cluster has."""
    (group, kind), data, namespace = item.kind, item.data, item.identity().namespace
    if not is_built_in(group) and group not in FLUX_GROUPS:
        yield _crd(group, kind)
    homes = {namespace}
    if is_release(data) or is_kustomization(data):
        homes |= {str(dig(data, "spec", key) or "") for key in ("targetNamespace", "storageNamespace")}
        yield from filter(None, [account_of(data)])
    yield from (Need("Namespace", "", name) for name in sorted(homes - {"", "flux-system", *BUILT_IN}))
    claims = [data] if kind == "PersistentVolumeClaim" else maps(dig(data, "spec", "volumeClaimTemplates"))
    yield from (
        Need("StorageClass", "", str(x)) for claim in claims if (x := dig(claim, "spec", "storageClassName"))
    )
    if spec := pod_spec(item):
        yield from _of_pod(spec, namespace)


def account_of(applier: Object) -> Need | None:
    """Returns the account that a HelmRelease or Kustomization is applied with."""
    name = dig(applier, "spec", "serviceAccountName")
    return Need(ACCOUNT, str(applier["metadata"].get("namespace") or ""), str(name)) if name else None


def _crd(group: str, kind: str) -> Need:
    return Need(CRD, "", f"{kind}.{group}")


def _of_pod(spec: Object, namespace: str) -> Iterator[Need]:
    if (account := spec.get("serviceAccountName") or spec.get("serviceAccount")) not in (None, "", "default"):
        yield Need(ACCOUNT, namespace, str(account))
    if (priority := spec.get("priorityClassName")) and not str(priority).startswith("system-"):
        yield Need("PriorityClass", "", str(priority))
    if runtime := spec.get("runtimeClassName"):
        yield Need("RuntimeClass", "", str(runtime))
    if labels := _node_labels(spec):
        yield Need(NODE, "", ",".join(f"{key}={value}" for key, value in sorted(labels.items())))
    for volume in maps(spec.get("volumes")):
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            yield Need("PersistentVolumeClaim", namespace, str(claim))
    yield from (need for need, _ in reads_of(spec, namespace))


def reads_of(spec: Object, namespace: str) -> Iterator[tuple[Need, list[str]]]:
    """Yields each ConfigMap and Secret without which a pod can't start, with the keys that it must have."""
    for path, node in walk({key: spec.get(key) for key in ("volumes", "containers", "initContainers")}):
        if path and path[-1] in _REFERENCES and isinstance(node, dict) and not node.get("optional"):
            name = node.get("name") or node.get("secretName")
            keys = [str(each["key"]) for each in (node, *maps(node.get("items"))) if each.get("key")]
            if name and name != "kube-root-ca.crt":
                yield Need(_REFERENCES[str(path[-1])], namespace, str(name)), keys


def _node_labels(spec: Object) -> dict[str, str]:
    """Returns labels with which a node would suit a pod, beside those that every node has."""
    selector = spec.get("nodeSelector")
    labels = {key: str(value) for key, value in selector.items()} if isinstance(selector, dict) else {}
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    for term in maps(dig(required, "nodeSelectorTerms"))[:1]:
        for each in maps(term.get("matchExpressions")):
            values = texts(each.get("values"))
            if each.get("operator") in ("In", "Exists") and not {"linux", "amd64"} & set(values):
                labels.setdefault(str(each.get("key")), next(iter(values), ""))
    return {key: value for key, value in labels.items() if value not in ("linux", "amd64")}
