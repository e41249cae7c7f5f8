"""A ClusterServiceVersion's webhook definitions, read and checked."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from stackgen.base.errors import suggest
from stackgen.compiler.resolve.olm.modes import ALL, supported_modes
from stackgen.compiler.resolve.olm.names import DNS_HINT, is_subdomain
from stackgen.compiler.resolve.olm.node import Node

VALIDATING, MUTATING = "ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"
CONVERSION = "ConversionWebhook"

_FORBIDDEN_GROUPS = ("*", "olm.operatorframework.io")
_CONFIGURATIONS = ("*", "mutatingwebhookconfiguration", "validatingwebhookconfiguration")
_LOCK_OUT = "such a webhook can block its own removal; name the operator's own groups and resources"


@dataclass(frozen=True, kw_only=True)
class Webhook:
    type: str
    name: str
    deployment: str
    port: int
    target_port: int | str
    node: Node


def read_webhooks(csv: Node, deployments: Collection[str]) -> list[Webhook]:
    found: dict[tuple[str, str], Webhook] = {}
    for node in csv.get("spec", "webhookdefinitions").items():
        port, target = node.get("containerPort").port() or 443, node.get("targetPort")
        webhook = Webhook(
            type=node.need("type").text(),
            name=node.need("generateName").text().removesuffix("-"),
            deployment=node.need("deploymentName").text(),
            port=port,
            target_port=(target.copy() if isinstance(target.value, str) else target.port()) or port,
            node=node,
        )
        _check(webhook, deployments)
        first = found.setdefault((webhook.type, webhook.name), webhook)
        if first is not webhook and webhook.name:
            hint = f"it is first at {first.node.mark}; keep one"
            node.get("generateName").refuse(f"duplicate webhook '{webhook.name}'", hint)
    return list(found.values())


def _check(webhook: Webhook, deployments: Collection[str]) -> None:
    node, types = webhook.node, (VALIDATING, MUTATING, CONVERSION)
    node.need("admissionReviewVersions").texts()
    node.get("webhookPath").text()
    if webhook.type and webhook.type not in types:
        node.get("type").refuse(f"unknown webhook type '{webhook.type}'", suggest(webhook.type, types))
    if webhook.deployment and webhook.deployment not in deployments:
        node.get("deploymentName").refuse(
            f"webhook '{webhook.name}' names the unknown deployment '{webhook.deployment}'",
            suggest(webhook.deployment, deployments) or "add it to 'spec.install.spec.deployments'",
        )
    admits, named = webhook.type in (VALIDATING, MUTATING), node.get("generateName")
    if named.text() and not is_subdomain(webhook.name):
        named.refuse(f"'{named.text()}' is not a valid name for a webhook", DNS_HINT)
    elif named.text() and admits and webhook.name.count(".") < 2:
        hint = "Kubernetes wants three parts or more, as in 'check.example.com'"
        named.refuse(f"'{webhook.name}' is not a valid name for an admission webhook", hint)
    if admits:
        node.need("sideEffects").text()
        for rule in node.get("rules").items():
            _check_rule(webhook.name, rule)


def _check_rule(name: str, rule: Node) -> None:
    for group in rule.get("apiGroups").items():
        if group.text() in _FORBIDDEN_GROUPS:
            group.refuse(f"webhook '{name}' may not intercept the API group '{group.text()}'", _LOCK_OUT)
        elif group.text() == "admissionregistration.k8s.io":
            for resource in rule.get("resources").items():
                if resource.text().lower().partition("/")[0].removesuffix("s") in _CONFIGURATIONS:
                    message = f"webhook '{name}' may not intercept '{resource.text()}' in {group.text()}"
                    resource.refuse(message, _LOCK_OUT)


def converters(csv: Node, webhooks: list[Webhook], owned: Collection[str]) -> dict[str, Webhook]:
    """Returns, by CRD name, the conversion webhook of each CRD that has one."""
    found: dict[str, Webhook] = {}
    for webhook in webhooks:
        if webhook.type != CONVERSION:
            continue
        if others := sorted(supported_modes(csv) - {ALL}):
            webhook.node.refuse(
                f"conversion webhook '{webhook.name}' needs {ALL} to be the only install mode",
                f"one webhook converts for the whole cluster; mark {', '.join(others)} as not supported",
            )
        for entry in webhook.node.get("conversionCRDs").items():
            crd = entry.text()
            if crd not in owned:
                message = f"conversion webhook '{webhook.name}' names '{crd}', which the bundle doesn't own"
                entry.refuse(
                    message, suggest(crd, owned, "list it in 'spec.customresourcedefinitions.owned'")
                )
            elif crd in found:
                entry.refuse(f"'{crd}' is converted twice", f"'{found[crd].name}' converts it too; keep one")
            else:
                found[crd] = webhook
    return found
