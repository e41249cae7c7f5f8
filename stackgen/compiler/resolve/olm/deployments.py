"""The operator's Deployments."""

from __future__ import annotations

from stackgen.compiler.resolve.olm.certificates import mount_certificate
from stackgen.compiler.resolve.olm.modes import Scope
from stackgen.compiler.resolve.olm.names import DNS_HINT, is_subdomain
from stackgen.compiler.resolve.olm.node import Node
from stackgen.compiler.resolve.olm.objects import filled, new, section
from stackgen.model.plan import Object


def read_deployments(csv: Node) -> dict[str, Node]:
    """Returns the deployments of the install strategy by name, after checking each."""
    strategy = csv.get("spec", "install", "strategy")
    if strategy.text() not in ("", "deployment"):
        strategy.refuse(
            f"unknown install strategy '{strategy.text()}'", "OLM's only strategy is 'deployment'"
        )
    found: dict[str, Node] = {}
    for entry in csv.get("spec", "install", "spec", "deployments").items():
        named = entry.need("name")
        if not (name := named.text()):
            continue
        if not is_subdomain(name):
            named.refuse(f"'{name}' is not a valid name for a deployment", DNS_HINT)
        if name in found:
            named.refuse(f"duplicate deployment '{name}'", f"it is first at {found[name].mark}; keep one")
        found.setdefault(name, entry)
        _check_spec(entry.need("spec"))
    return found


def _check_spec(spec: Node) -> None:
    """Checks those parts of a deployment's spec that the conversion reads or changes.

    The API server judges the rest.
    """
    if not spec.map():
        return
    spec.need("selector").map()
    pod = spec.get("template", "spec")
    for volume in pod.get("volumes").items():
        volume.need("name").text()
    for container in pod.need("containers").items() + pod.get("initContainers").items():
        container.need("name").text()
        for mount in container.get("volumeMounts").items():
            mount.need("name").text()
            mount.need("mountPath").text()


def deployment(entry: Node, scope: Scope, annotations: dict[str, str], serves_webhooks: bool) -> Object:
    """Returns the Deployment for one entry of the install strategy."""
    name, metadata = entry.get("name").text(), entry.get("spec", "template", "metadata")
    data = new("apps/v1", "Deployment", name, scope.namespace, spec=entry.get("spec").copy())
    data["metadata"] |= filled(labels=entry.get("label").labels())
    section(data, "spec")["revisionHistoryLimit"] = 1
    template = section(data, "spec", "template", "metadata")
    template.pop("creationTimestamp", None)
    template |= filled(labels=metadata.get("labels").labels())
    template["annotations"] = {
        **annotations,
        **metadata.get("annotations").labels(),
        "olm.targetNamespaces": ",".join(scope.watched),
        "olm.operatorNamespace": scope.namespace,
    }
    if labels := entry.get("spec", "selector", "matchLabels").labels():
        data["spec"]["selector"]["matchLabels"] = labels
    if serves_webhooks:
        mount_certificate(section(data, "spec", "template", "spec"), name)
    return data


def pod_selector(entry: Node) -> dict[str, str]:
    """Returns the labels by which a Service finds a deployment's pods. It can't select by expression."""
    labels = entry.get("spec", "selector", "matchLabels").labels()
    return labels or entry.get("spec", "template", "metadata", "labels").labels()
