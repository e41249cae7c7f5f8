"""One repository of an OCI registry, to write to.

The `oras` library makes its own manifests, so it can't store one under its digest before a tag moves.
"""

from __future__ import annotations

import os
from pathlib import Path

import httpx

from stackgen.adapters.remote.credentials import Login, registry_login
from stackgen.adapters.remote.registry import Registry
from stackgen.adapters.remote.web import Answer
from stackgen.base.errors import InputError
from stackgen.model.artifact import Artifact, Manifest, blob_digest

LOGIN = "STACKGEN_OCI_LOGIN"


def push_login(host: str) -> Login | None:
    """Returns the login in the environment, or else the one that Helm or Docker has for a registry."""
    if not (given := os.environ.get(LOGIN, "").strip()):
        return registry_login(host)
    user, colon, secret = given.partition(":")
    if not colon:
        raise InputError(f"${LOGIN} has no colon", hint="write it as USER:PASSWORD")
    return Login(user, secret)


class WritableRegistry(Registry):
    _ACCESS = "pull,push"

    def has_blob(self, digest: str) -> bool:
        return self._send("HEAD", f"blobs/{digest}").status in (200, 302, 307)

    def put_blob(self, digest: str, content: bytes | Path) -> None:
        begun = self._send("POST", "blobs/uploads/").require(self._url, "push")
        place = begun.url.join(begun.headers.get("location", "")).copy_add_param("digest", digest)
        self._send("PUT", place, content).require(self._url, "push")

    def put_manifest(self, manifest: Manifest, reference: str) -> None:
        self._send("PUT", f"manifests/{reference}", *manifest).require(self._url, "push")

    def upload(self, artifact: Artifact) -> None:
        """Stores an artifact under its digest alone, where no cluster looks."""
        for blob in artifact.blobs:
            if not self.has_blob(digest := blob_digest(blob)):
                self.put_blob(digest, blob)
        self.put_manifest(artifact.manifest, artifact.manifest.digest)

    def _send(
        self,
        method: str,
        target: str | httpx.URL,
        body: bytes | Path = b"",
        kind: str = "application/octet-stream",
    ) -> Answer:
        def send(url: httpx.URL, authorization: str | None) -> Answer:
            headers = {"Content-Type": kind} | ({"Authorization": authorization} if authorization else {})
            return self._web.send(method, url, headers, body)

        return self._ask(target, send)


class OutputRegistry(WritableRegistry):
    """This is a cluster's repository under `repository.oci`, the only place that gets that login."""

    def _login(self) -> Login | None:
        return push_login(self._host)
