"""Service accounts, roles and bindings for a ClusterServiceVersion's permissions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stackgen.base.errors import suggest
from stackgen.compiler.resolve.olm.bundle import Manifest
from stackgen.compiler.resolve.olm.modes import Scope
from stackgen.compiler.resolve.olm.names import DNS_HINT, digest, is_subdomain, suffixed
from stackgen.compiler.resolve.olm.node import Node
from stackgen.compiler.resolve.olm.objects import Made, filled, new

_GROUP = "rbac.authorization.k8s.io"
_RULE_KEYS = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")  # as they are hashed


def rbac_objects(csv: Manifest, scope: Scope, shipped_accounts: set[str]) -> Iterator[Made]:
    """Yields the service accounts, roles and bindings for a ClusterServiceVersion's permissions.

    An account that the bundle ships is not made again: its own may have pull secrets or annotations.
    """
    strategy = csv.node.get("spec", "install", "spec")
    for key in ("permissions", "clusterPermissions"):
        for entry in strategy.get(key).items():
            named = entry.get("serviceAccountName")
            account = named.text() or "default"
            if not is_subdomain(account):
                named.refuse(f"'{account}' is not a valid name for a service account", DNS_HINT)
            if account != "default" and account not in shipped_accounts:
                yield Made(new("v1", "ServiceAccount", account, scope.namespace), entry.mark)

            rules = [_rule(rule) for rule in entry.get("rules").items()]
            namespaces = scope.watched if key == "permissions" else ()
            if key == "permissions" and not namespaces:
                rules.append(
                    {"verbs": ["get", "list", "watch"], "apiGroups": [""], "resources": ["namespaces"]}
                )
            hashed = rules if rules or entry.get("rules").value is not None else None
            name = suffixed(
                f"{csv.name}-{account}", digest({"serviceAccountName": named.text(), "rules": hashed})
            )
            for namespace in namespaces or ("",):
                kind = "Role" if namespace else "ClusterRole"
                yield Made(new(f"{_GROUP}/v1", kind, name, namespace, **filled(rules=rules)), entry.mark)
                binding = new(f"{_GROUP}/v1", f"{kind}Binding", name, namespace)
                binding["roleRef"] = {"apiGroup": _GROUP, "kind": kind, "name": name}
                binding["subjects"] = [
                    {"kind": "ServiceAccount", "name": account, "namespace": scope.namespace}
                ]
                yield Made(binding, entry.mark)


def _rule(rule: Node) -> dict[str, Any]:
    rule.need("verbs")
    rule.copy()  # for its check of the characters
    for key in rule.map():
        # Dropping a misspelt `resourceNames` would widen the rule.
        if key not in _RULE_KEYS:
            rule.get(key).refuse(f"unknown key '{key}' in a permission's rule", suggest(key, _RULE_KEYS))
    return filled(**{key: rule.get(key).texts() for key in _RULE_KEYS})
