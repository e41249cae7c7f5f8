"""The clusters that a hub knows of."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import quote

from stackgen.adapters.kube.connection import Connection
from stackgen.compiler.load.formats.kinds import KINDS, Identity, identity
from stackgen.compiler.load.formats.records import ARGO_LABEL

Object = dict[str, Any]


class HubReader:
    """A reader of a hub's API. Each method gives a whole list, or raises ReadError."""

    def __init__(self, connection: Connection, namespace: str | None) -> None:
        self._connection = connection
        self._namespace = namespace

    def clusters(self, source: str) -> list[Object] | None:
        """Lists the clusters of one source, or returns None if the hub doesn't serve its kind."""
        if source == "argocd":
            path = f"/api/v1{_scope(self._namespace)}/secrets"
            return list(self._connection.items(path, selector=f"{ARGO_LABEL}=cluster"))
        kind = KINDS[source]
        served = self._versions.get(kind.group, [])
        return self._list(kind.group, kind.kind, [v for v in kind.versions if v in served], self._namespace)

    def objects(self, wanted: Iterable[Identity]) -> dict[Identity, Object]:
        """Returns, by identity, the objects of the wanted ones' kinds.

        It makes one request for each kind, however many clusters there are.
        """
        namespaces: dict[tuple[str, str], set[str]] = {}
        for each in wanted:
            if each.group:  # never the core group, which has Secrets
                namespaces.setdefault((each.group, each.kind), set()).add(each.namespace)
        found = {}
        for (group, kind), used in sorted(namespaces.items()):
            only = next(iter(used)) if len(used) == 1 else None
            for data in self._list(group, kind, self._versions.get(group, []), only) or ():
                found[identity(data)] = data
        return found

    @cached_property
    def _versions(self) -> dict[str, list[str]]:
        """Returns the versions that the hub serves, by group, the preferred one first."""
        groups = self._connection.discover("/apis", "groups")
        return {group["name"]: [each["version"] for each in group["versions"]] for group in groups}

    def _list(self, group: str, kind: str, versions: list[str], namespace: str | None) -> list[Object] | None:
        for version in versions:
            base = f"/apis/{group}/{version}"
            for resource in self._connection.discover(base, "resources"):
                if resource["kind"] == kind and "/" not in resource["name"]:
                    path = f"{base}{_scope(namespace if resource['namespaced'] else None)}/{resource['name']}"
                    typed = {"apiVersion": f"{group}/{version}", "kind": kind}
                    return [typed | item for item in self._connection.items(path)]
        return None


def _scope(namespace: str | None) -> str:
    return f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
