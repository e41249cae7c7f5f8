"""An administrator's client for a control plane of our own."""

from __future__ import annotations

import json
from typing import Any

import httpx

from stackgen.base.errors import ExternalError
from stackgen.model.plan import Object

MANAGER = "stackgen"

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Api:
    """Reads and writes objects of any kind. A write returns the server's words if it is refused."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._resources: dict[tuple[str, str], Object] = {}

    def serves(self, api_version: str, kind: str) -> bool:
        if (api_version, kind) not in self._resources:
            for each in (self._read(_prefix(api_version)) or {}).get("resources", ()):
                if "/" not in each["name"]:
                    self._resources[api_version, each["kind"]] = each
        return (api_version, kind) in self._resources

    def forget_kinds(self) -> None:
        """Makes `serves` ask the server again, since a CRD may have changed."""
        self._resources.clear()

    def items(self, api_version: str, kind: str, *, whole: bool = True, **query: str) -> list[Object]:
        """Lists a kind in all namespaces, or only its metadata. A kind that is not served has none."""
        if not self.serves(api_version, kind):
            return []
        path = f"{_prefix(api_version)}/{self._resources[api_version, kind]['name']}"
        listed = self._read(path, params=query, headers={} if whole else {"Accept": _METADATA_ONLY})
        return [{**x, "apiVersion": api_version, "kind": kind} for x in (listed or {}).get("items") or ()]

    def get(self, like: Object) -> Object | None:
        return self._read(self._path(like))

    def apply(self, data: Object, manager: str = MANAGER) -> str | None:
        if not self.serves(data["apiVersion"], data["kind"]):
            return f"the server has no kind {data['kind']} in {data['apiVersion']}"
        return self._write(
            "PATCH", self._path(data), data, "apply-patch+yaml", force="true", fieldManager=manager
        )

    def create(self, data: Object) -> str | None:
        return self.post(self._path(data).rpartition("/")[0], data)

    def patch(self, like: Object, patch: Object, subresource: str = "") -> str | None:
        path = "/".join(filter(None, (self._path(like), subresource)))
        return self._write("PATCH", path, patch, "merge-patch+json")

    def delete(self, like: Object) -> str | None:
        return self._write("DELETE", self._path(like), {"propagationPolicy": "Background"}, "json")

    def post(self, path: str, data: Object, **query: str) -> str | None:
        return self._write("POST", path, data, "json", **query)

    def _path(self, data: Object) -> str:
        self.serves(data["apiVersion"], data["kind"])
        resource, metadata = self._resources[data["apiVersion"], data["kind"]], data["metadata"]
        scope = f"/namespaces/{metadata.get('namespace') or 'default'}" if resource["namespaced"] else ""
        return f"{_prefix(data['apiVersion'])}{scope}/{resource['name']}/{metadata['name']}"

    def _read(self, path: str, **options: Any) -> Object | None:
        response = self._send("GET", path, **options)
        return response.json() if response.is_success else None

    def _write(self, method: str, path: str, data: Object, form: str, **query: str) -> str | None:
        headers = {"Content-Type": f"application/{form}"}
        response = self._send(
            method, path, content=json.dumps(data), headers=headers, params={"fieldManager": MANAGER} | query
        )
        if response.is_success:
            return None
        is_status = response.headers.get("content-type") == "application/json"
        return str(response.json().get("message")) if is_status else response.text.strip()

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            return self._client.request(method, path, **options)
        except httpx.TransportError as error:
            hint = "check the machine's memory, and try again"
            raise ExternalError(f"the rehearsal's API server does not answer: {error}", hint=hint) from None


def _prefix(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
