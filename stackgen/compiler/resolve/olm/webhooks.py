"""The objects that lead the API server to an operator's webhooks."""

from __future__ import annotations

from typing import Any

from stackgen.compiler.resolve.olm.certificates import inject_ca
from stackgen.compiler.resolve.olm.definitions import MUTATING, Webhook
from stackgen.compiler.resolve.olm.deployments import pod_selector
from stackgen.compiler.resolve.olm.modes import Scope
from stackgen.compiler.resolve.olm.names import service_name
from stackgen.compiler.resolve.olm.node import Node
from stackgen.compiler.resolve.olm.objects import filled, new, section
from stackgen.model.plan import Object

_COPIED = (
    "admissionReviewVersions",
    "failurePolicy",
    "matchPolicy",
    "objectSelector",
    "rules",
    "sideEffects",
    "timeoutSeconds",
)


def service(deployment: Node, webhooks: list[Webhook], namespace: str) -> Object:
    """Returns the one Service for all the webhooks of a deployment."""
    by_port: dict[int, Webhook] = {}
    for webhook in webhooks:
        first = by_port.setdefault(webhook.port, webhook)
        if first.target_port != webhook.target_port:
            webhook.node.get("targetPort").refuse(
                f"port {webhook.port} leads to both {first.target_port} and {webhook.target_port}",
                f"use the 'targetPort' of '{first.name}', or another 'containerPort'",
            )
    ports = [
        {"name": str(port), "port": port, "targetPort": by_port[port].target_port} for port in sorted(by_port)
    ]
    name = service_name(deployment.get("name").text())
    return new("v1", "Service", name, namespace, spec={"ports": ports, "selector": pod_selector(deployment)})


def configuration(webhook: Webhook, scope: Scope) -> Object:
    """Returns the validating or mutating webhook configuration for an admission webhook."""
    mutates = webhook.type == MUTATING
    keys = (*_COPIED, "reinvocationPolicy") if mutates else _COPIED
    entry = filled(name=webhook.name, **{key: webhook.node.get(key).copy() for key in keys})
    entry["clientConfig"] = _client(webhook, scope.namespace)
    if scope.watched:
        match = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(scope.watched)}
        entry["namespaceSelector"] = {"matchExpressions": [match]}
    kind = "MutatingWebhookConfiguration" if mutates else "ValidatingWebhookConfiguration"
    data = new("admissionregistration.k8s.io/v1", kind, webhook.name, webhooks=[entry])
    inject_ca(data, webhook.deployment, scope.namespace)
    return data


def convert_through(webhook: Webhook, crd: Object, namespace: str) -> None:
    """Changes a CRD in place so that the webhook converts between its versions."""
    section(crd, "spec")["conversion"] = {
        "strategy": "Webhook",
        "webhook": {
            "clientConfig": _client(webhook, namespace, default_path="/"),
            "conversionReviewVersions": webhook.node.get("admissionReviewVersions").copy(),
        },
    }
    inject_ca(crd, webhook.deployment, namespace)


def _client(webhook: Webhook, namespace: str, default_path: str = "") -> dict[str, Any]:
    path = webhook.node.get("webhookPath").copy() or default_path
    name = service_name(webhook.deployment)
    return {"service": filled(name=name, namespace=namespace, path=path, port=webhook.port)}
