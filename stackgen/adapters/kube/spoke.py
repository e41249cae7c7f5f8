"""How to reach a spoke through its Secret on the hub, and how to tell which spoke a cluster is."""

from __future__ import annotations

import base64
from typing import Any
from urllib.parse import quote

from stackgen.adapters.kube.connection import Connection, ForbiddenError
from stackgen.adapters.kube.failure import ReadError
from stackgen.adapters.kube.kubeconfig import Context
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.model import layout
from stackgen.model.live import Live
from stackgen.yamlio.read import Dialect, read_map

# Whoever writes the Secret must not get to run programs here, or to have files from here sent to them.
_TAKEN = {
    "cluster": ("server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify"),
    "user": ("token", "client-certificate-data", "client-key-data"),
}


def spoke_name(connection: Connection) -> str | None:
    """Return the name under which a hub manages this cluster, or None if none does."""
    probe = connection.find(f"/api/v1/namespaces/kube-system/configmaps/{layout.LINK}")
    return dig(probe, "data", "cluster")  # type: ignore[no-any-return]


def context_from_secret(hub: Connection, link: Live) -> Context:
    """Return the context in the kubeconfig Secret that a spoke's link uses."""
    reference = dig(link.remote, "secretRef") or {}
    name = f"{link.key.namespace}/{reference.get('name', '')}"
    path = f"/api/v1/namespaces/{link.key.namespace}/secrets/{quote(reference.get('name', ''), safe='')}"
    try:
        data = dig(hub.find(path) if reference else None, "data") or {}
    except ForbiddenError:
        raise ReadError("Forbidden", "not allowed to get its kubeconfig Secret (403)", "") from None
    keys = [reference["key"]] if reference.get("key") else ["value", "value.yaml"]
    try:
        text = base64.b64decode(next(data[key] for key in keys if key in data)).decode()
        config = read_map(text, name, Dialect.MANIFEST)
        context = _entry(config, "context", config.get("current-context"))
        cluster, user = (
            {key: value for key, value in _entry(config, kind, context[kind]).items() if key in taken}
            for kind, taken in _TAKEN.items()
        )
    except (InputError, LookupError, StopIteration, TypeError, ValueError, AttributeError):
        raise ReadError("BadKubeconfig", f"there is no kubeconfig in Secret {name}", "") from None
    if not user:
        raise ReadError("BadKubeconfig", f"Secret {name} has no token or client certificate in it", "")
    return Context(f"Secret {name}", cluster, user)


def _entry(config: Any, kind: str, name: str | None) -> Any:
    return {each["name"]: each[kind] for each in config[f"{kind}s"]}[name]
