"""The client that resolves references to pins, and fetches the content of pins."""

from __future__ import annotations

import hashlib
import netrc
import posixpath
import re
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

from stackgen.adapters.git import remote
from stackgen.adapters.remote.archives import is_archive, unpack
from stackgen.adapters.remote.cache import cached_tree
from stackgen.adapters.remote.credentials import Login
from stackgen.adapters.remote.helm_repository import HelmRepository
from stackgen.adapters.remote.registry import Registry
from stackgen.adapters.remote.web import Web
from stackgen.base.errors import ExternalError, join_names
from stackgen.base.versions import is_exact, newest, ranked
from stackgen.model.files import FileTree
from stackgen.model.lock import Pin, Request
from stackgen.model.plan import Object

T = TypeVar("T")


class Upstream:
    """A client for all upstream sources, safe for threads.

    Each look-up is made once, so one run sees one state of the world.
    """

    def __init__(self) -> None:
        self._web = Web()
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __enter__(self) -> Upstream:
        return self

    def __exit__(self, *_: object) -> None:
        self._web.close()

    def versions(self, request: Request) -> list[str]:
        """Returns the tags or chart versions on offer."""
        if request.kind == "git":
            return [
                name.removeprefix("refs/tags/")
                for name in self._references(request)
                if name.startswith("refs/tags/")
            ]
        if request.name:
            return list(self._repository(request).versions(request.name))
        tags = self._once(("tags", request.url), self._registry(request).tags)
        return [tag.replace("_", "+") for tag in tags] if request.kind == "chart" else tags

    def newest(self, request: Request, allowed: str) -> str | None:
        """Returns the version that a range selects, as Helm does: one spelt like it, or else the newest."""
        offered = self.versions(request)
        if allowed in offered and (request.kind == "chart" or is_exact(allowed)):
            return allowed
        return newest(offered, allowed, short=bool(request.name))

    def resolve(self, request: Request) -> Pin:
        """Returns the version, commit or digest that a reference stands for now."""
        return self._once(("pin", request.reference), lambda: self._resolve(request))

    def content(self, request: Request, pin: Pin) -> Path:
        """Returns the cache folder with a pin's files, fetching them if need be. Don't write to it."""
        image = request.vendor == "bundle"
        name = _file_name(request) if request.kind == "file" else ""
        identity = f"{request.kind} {pin.commit or pin.digest} {image} {name}"
        return self._once(identity, lambda: cached_tree(identity, lambda: self._fetch(request, pin)))

    def content_of(self, source: Object, chart: Object | None = None) -> Path:
        """Returns the cache folder with what Flux would fetch for a rendered source.

        `chart` is the HelmRelease's `spec.chart.spec`.
        """
        request = request_for(source, chart)
        return self.content(request, self.resolve(request))

    def _resolve(self, request: Request) -> Pin:
        if request.selector in ("commit", "digest"):
            return Pin.model_validate({request.selector: request.wanted})
        if request.kind == "file":
            return Pin(digest=f"sha256:{hashlib.sha256(self._download(request)).hexdigest()}")
        if request.kind == "git":
            wanted = self._version(request) if request.selector == "semver" else request.wanted
            prefix = {"branch": "refs/heads/", "name": ""}.get(request.selector, "refs/tags/")
            if commit := self._references(request).get(prefix + wanted):
                return Pin(commit=commit)
        elif request.name:
            version = self._version(request)
            return Pin(version=version, digest=self._repository(request).digest(request.name, version))
        else:
            chosen = self._version(request) if request.floats else request.wanted
            if digest := self._registry(request).digest(chosen.replace("+", "_")):
                return Pin(version=chosen if request.kind == "chart" else None, digest=digest)
        raise self._missing(request)

    def _version(self, request: Request) -> str:
        if found := self.newest(request, request.wanted):
            return found
        raise self._missing(request)

    def _missing(self, request: Request) -> ExternalError:
        hint = "check its name"
        with suppress(ExternalError):
            if request.selector != "branch" and (
                offered := ranked(self.versions(request), short=bool(request.name))
            ):
                hint = f"the newest are {join_names(offered, 5)}"
        return ExternalError(f"there is no {request.reference}", hint=hint)

    def _fetch(self, request: Request, pin: Pin) -> FileTree:
        if request.kind == "git":
            return remote.files_at(request.url, pin.commit or "")
        if request.name:
            return self._repository(request).files(request.name, pin.version or "", pin.digest)
        if request.kind != "file":
            return self._registry(request).files(pin.digest or "", image=request.vendor == "bundle")
        content = self._download(request)
        if (digest := f"sha256:{hashlib.sha256(content).hexdigest()}") != pin.digest:
            raise ExternalError(
                f"{request.url} has the digest {digest}, not {pin.digest}",
                hint="it has changed; if you trust that, see `stackgen update`",
            )
        return unpack(content, request.url) if is_archive(content) else {_file_name(request): content}

    def _download(self, request: Request) -> bytes:
        def download() -> bytes:
            login = None
            with suppress(OSError, netrc.NetrcParseError, httpx.InvalidURL):
                entry = netrc.netrc().hosts.get(httpx.URL(request.url).host)
                login = Login(entry[0], entry[2] or "").header if entry else None
            packed = request.url.partition("?")[0].endswith((".gz", ".tgz"))
            return self._web.get(request.url, authorization=login, raw=packed).require(request.url).body

        return self._once(("file", request.url), download)

    def _references(self, request: Request) -> dict[str, str]:
        return self._once(("git", request.url), lambda: remote.list_references(request.url))

    def _repository(self, request: Request) -> HelmRepository:
        return self._once(("helm", request.url), lambda: HelmRepository.fetch(self._web, request.url))

    def _registry(self, request: Request) -> Registry:
        return self._once(
            ("oci", request.url, request.insecure),
            lambda: Registry(self._web, request.url, insecure=request.insecure),
        )

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]  # type: ignore[no-any-return]


def request_for(source: Object, chart: Object | None) -> Request:
    """Returns what a rendered source asks for, given a HelmRelease's `spec.chart.spec`."""
    spec, ref = source["spec"], source["spec"].get("ref") or {}
    url, insecure = spec["url"], bool(spec.get("insecure"))
    if source["kind"] == "HelmRepository":
        name, version = (chart or {}).get("chart", ""), str((chart or {}).get("version") or "*")
        if url.startswith("oci://"):
            url, name = f"{url.rstrip('/')}/{name}", ""
        request = Request("chart", url, "version", version, name=name, insecure=insecure)
    elif source["kind"] == "GitRepository":
        selector = next(
            (key for key in ("commit", "name", "tag", "semver", "branch") if key in ref), "branch"
        )
        request = Request("git", url, selector, str(ref.get(selector, "master")))
    elif "semver" in ref and "digest" not in ref:
        request = Request("chart", url, "version", str(ref["semver"]), insecure=insecure)
    else:
        selector = "digest" if "digest" in ref else "tag"
        request = Request("oci", url, selector, str(ref.get(selector, "latest")), insecure=insecure)
    return request


def _file_name(request: Request) -> str:
    name = re.sub(r"[^\w.-]|^\.", "-", posixpath.basename(request.url.rstrip("/")))
    return name if name.endswith((".yaml", ".yml", ".json")) else f"{name}.yaml"
