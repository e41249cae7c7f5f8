"""One repository of an OCI registry, to write to."""

from __future__ import annotations

import os
from typing import Any

import httpx

from stackgen.adapters.remote.credentials import Login, registry_login
from stackgen.adapters.remote.registry import Registry
from stackgen.adapters.remote.web import Answer
from stackgen.base.errors import InputError
from stackgen.model.artifact import MANIFEST, Artifact, blob_digest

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

    def manifest(self, tag: str) -> Any:
        """Returns the manifest that a tag names, or None if there is no such tag."""
        answer = self._get(f"manifests/{tag}", MANIFEST)
        return None if answer.status == 404 else self._json(answer.require(f"{self._url}:{tag}"))

    def upload(self, artifact: Artifact) -> None:
        """Stores an artifact under its digest alone, where no cluster looks."""
        for blob in artifact.blobs:
            if self._send("HEAD", f"blobs/{blob_digest(blob)}").status in (200, 307):
                continue
            begun = self._send("POST", "blobs/uploads/").require(self._url, "push")
            place = begun.url.join(begun.headers.get("location", "")).copy_add_param(
                "digest", blob_digest(blob)
            )
            self._send("PUT", place, blob).require(self._url, "push")
        self.tag(artifact, artifact.digest)

    def tag(self, artifact: Artifact, tag: str) -> None:
        self._send("PUT", f"manifests/{tag}", artifact.manifest, MANIFEST).require(self._url, "push")

    def _login(self) -> Login | None:
        return push_login(self._host)

    def _send(
        self, method: str, target: str | httpx.URL, body: bytes = b"", kind: str = "application/octet-stream"
    ) -> Answer:
        def send(url: httpx.URL, authorization: str | None) -> Answer:
            headers = {"Content-Type": kind} | ({"Authorization": authorization} if authorization else {})
            return self._web.send(method, url, headers, body)

        return self._ask(target, send)
