"""One repository of an OCI registry."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from stackgen.adapters.remote.archives import chart_in, unpack
from stackgen.adapters.remote.credentials import TOKEN_USER, Login, registry_login
from stackgen.adapters.remote.web import Answer, Web, same_origin
from stackgen.base.errors import ExternalError, InputError
from stackgen.base.tree import dig
from stackgen.model.artifact import MANIFEST, Manifest
from stackgen.model.files import FileTree

_MANIFESTS = ", ".join(
    (
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
    )
)
_CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_MOST_PAGES = 1000


class Registry:
    _ACCESS = "pull"

    def __init__(self, web: Web, url: str, *, insecure: bool) -> None:
        self._web = web
        self._url = url
        self._host, _, self._name = url.removeprefix("oci://").strip("/").partition("/")
        host, name = self._host, self._name
        if host in ("docker.io", "index.docker.io"):
            host, self._name = "registry-1.docker.io", name if "/" in name else f"library/{name}"
        self._base = f"https://{host}/v2/{self._name}/"
        self._may_be_plain = insecure or bool(
            re.fullmatch(r"(?:localhost|127\.[\d.]+|\[::1\])(?::\d+)?", host)
        )
        self._authorization: str | None = None

    def tags(self) -> list[str]:
        answer, tags = self._get("tags/list"), list[str]()
        for _ in range(_MOST_PAGES):
            tags += map(str, dig(self._json(answer.require(f"the tags of {self._url}")), "tags") or ())
            if not answer.next_page:
                return tags
            answer = self._get(answer.next_page)
        raise ExternalError(f"the tags of {self._url} never end", hint="use an exact version")

    def digest(self, tag: str) -> str | None:
        """Returns the digest of a tag's manifest, or None if there is no such tag."""
        if (found := self.manifest(tag)) and not dig(found.data, "schemaVersion"):
            raise ExternalError(f"{self._url}:{tag} is not an OCI manifest", hint="check the URL")
        return found.digest if found else None

    def manifest(self, reference: str) -> Manifest | None:
        """Returns the manifest of a tag or a digest, or None if the registry lacks it."""
        answer = self._get(f"manifests/{reference}", _MANIFESTS)
        if answer.status == 404:
            return None
        self._json(answer.require(f"{self._url}{'@' if ':' in reference else ':'}{reference}"))
        if ":" in reference:
            self._require_digest(answer.body, reference)
        return Manifest(answer.body, answer.headers.get("content-type", MANIFEST))

    def save_blob(self, digest: str, file: Path) -> None:
        def send(url: httpx.URL, authorization: str | None) -> Answer:
            return self._web.get(url, authorization=authorization, raw=True, into=file)

        self._ask(f"blobs/{digest}", send).require(f"{self._url}@{digest}")

    def files(self, digest: str, *, image: bool = False, architecture: str = "") -> FileTree:
        """Returns a chart's files, an artifact's first layer as Flux takes it, or an `image`'s layers.

        Of several variants it takes that for Linux on `architecture`, or without one the first.
        """
        manifest = self._json(self._verified(f"manifests/{digest}", digest, _MANIFESTS))
        if variants := dig(manifest, "manifests"):
            if architecture:
                wanted = {"os": "linux", "architecture": architecture}.items()
                variants = [each for each in variants if wanted <= (dig(each, "platform") or {}).items()]
            if not variants:
                raise ExternalError(
                    f"{self._url} has no image for {architecture}", hint="use another machine"
                )
            return self.files(str(dig(variants[0], "digest")), image=image)
        layers = dig(manifest, "layers") or ()
        charts = [layer for layer in layers if dig(layer, "mediaType") == _CHART]
        if not layers:
            raise InputError(f"{self._url} has no layers", hint="check the tag")
        tree: FileTree = {}
        for layer in charts[:1] or (layers if image else layers[:1]):
            content = self._verified(f"blobs/{dig(layer, 'digest')}", str(dig(layer, "digest"))).body
            if charts:
                return chart_in(content, self._url)
            added = unpack(content, self._url, layer=True)
            for folder, name in map(posixpath.split, added):
                if name.startswith(".wh."):
                    gone = folder if name == ".wh..wh..opq" else posixpath.join(folder, name[4:])
                    tree = {
                        p: c
                        for p, c in tree.items()
                        if p != gone and not p.startswith(f"{gone}/".lstrip("/"))
                    }
            tree |= {
                path: data for path, data in added.items() if not posixpath.basename(path).startswith(".wh.")
            }
        return tree

    def _verified(self, path: str, digest: str, accept: str = "*/*") -> Answer:
        if not re.fullmatch("sha(?:256|512):[0-9a-zA-Z]+", digest):
            raise ExternalError(f"{self._url} names the bad digest '{digest}'", hint="check the artifact")
        answer = self._get(path, accept).require(f"{self._url}@{digest}")
        self._require_digest(answer.body, digest)
        return answer

    def _require_digest(self, content: bytes, digest: str) -> None:
        hashed = hashlib.sha512 if digest.startswith("sha512:") else hashlib.sha256
        if hashed(content).hexdigest() != digest.partition(":")[2]:
            raise ExternalError(
                f"what {self._host} sent does not have the digest {digest}", hint="don't trust it"
            )

    def _json(self, answer: Answer) -> Any:
        try:
            return json.loads(answer.body)
        except (ValueError, RecursionError):
            raise ExternalError(
                f"{self._host} does not answer like an OCI registry", hint="check the URL"
            ) from None

    def _get(self, target: str | httpx.URL, accept: str = "*/*") -> Answer:
        def send(url: httpx.URL, authorization: str | None) -> Answer:
            return self._web.get(url, authorization=authorization, accept=accept, raw="/blobs/" in url.path)

        return self._ask(target, send)

    def _login(self) -> Login | None:
        return registry_login(self._host)

    def _ask(self, target: str | httpx.URL, send: Callable[[httpx.URL, str | None], Answer]) -> Answer:
        """Makes a request, and again over plain HTTP or with a login if that is called for."""

        def ask() -> Answer:
            url = httpx.URL(self._base).join(target)
            return send(url, self._authorization if same_origin(url, httpx.URL(self._base)) else None)

        secure = self._base.startswith("https:")
        try:
            answer = ask()
        except ExternalError as error:
            if not self._may_be_plain or not secure or "CERTIFICATE" in str(error):
                raise
            self._base = "http:" + self._base.partition(":")[2]
            answer = ask()
        if answer.status == 401 and same_origin(answer.url, httpx.URL(self._base)):
            self._authorization = self._authorization_for(
                answer.headers.get("www-authenticate", ""), self._login()
            )
            answer = ask()
        return answer

    def _authorization_for(self, challenge: str, login: Login | None) -> str | None:
        """Returns the `Authorization` header that answers a challenge, with a new token if it wants one."""
        if not challenge.lower().startswith("bearer"):
            return login.header if login else None
        asked = {
            key.lower(): quoted or bare
            for key, quoted, bare in re.findall(r'\b(\w++)=(?:"([^"]*)"|([^\s,]*))', challenge)
        }
        realm = asked.get("realm", "")
        if not realm.startswith(("https://", self._base.partition("//")[0] + "//")):
            raise ExternalError(
                f"{self._host} asks for a login over plain HTTP", hint="check the registry's setup"
            )
        query = {"service": asked.get("service", ""), "scope": f"repository:{self._name}:{self._ACCESS}"}
        if login and login.user == TOKEN_USER:
            grant = {"grant_type": "refresh_token", "refresh_token": login.secret, "client_id": "stackgen"}
            answer = self._web.get(realm, form=query | grant)
        else:
            answer = self._web.get(
                httpx.URL(realm).copy_merge_params(query), authorization=login.header if login else None
            )
        granted = self._json(answer.require(f"a token for {self._url}"))
        token = str(dig(granted, "token") or dig(granted, "access_token") or "")
        return f"Bearer {token}" if token.isascii() and token.isprintable() else None
