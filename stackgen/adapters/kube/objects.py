"""Single objects of any kind."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from stackgen.adapters.kube.connection import Connection, NotServedError


class Objects:
    """A reader of objects by kind and name, which asks the server once where each kind is."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._resources: dict[str, list[dict[str, Any]]] = {}

    def metadata(self, api_version: str, kind: str, namespace: str, name: str) -> dict[str, Any] | None:
        """Return an object's metadata, or None if there is no such object."""
        base = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if base not in self._resources:
            try:
                self._resources[base] = self._connection.discover(base, "resources")
            except NotServedError:
                self._resources[base] = []
        for resource in self._resources[base]:
            if resource["kind"] == kind and "/" not in resource["name"]:
                scope = f"/namespaces/{quote(namespace, safe='')}" if resource["namespaced"] else ""
                found = self._connection.find(f"{base}{scope}/{resource['name']}/{quote(name, safe='')}")
                return found and found["metadata"]
        return None
