"""A Helm repository with an `index.yaml`."""

from __future__ import annotations

import hashlib
import re
from typing import Any

import httpx

from stackgen.adapters.remote.archives import chart_in
from stackgen.adapters.remote.credentials import repository_login
from stackgen.adapters.remote.web import Web, same_origin
from stackgen.base.errors import ExternalError, InputError, suggest
from stackgen.base.tree import as_text, dig
from stackgen.model.files import FileTree
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode


class HelmRepository:
    def __init__(self, web: Web, url: str, index: bytes) -> None:
        self._web = web
        self._url = url
        self._index = index
        self._charts: dict[str, dict[str, Any]] = {}

    @classmethod
    def fetch(cls, web: Web, url: str) -> HelmRepository:
        """Downloads the index of the repository at `url`."""
        return cls(web, url, _download(web, url, "index.yaml", f"the index of {url}"))

    def versions(self, name: str) -> dict[str, Any]:
        """Returns the index's entries for a chart, by version."""
        if name not in self._charts:
            self._charts[name] = {as_text(dig(entry, "version")): entry for entry in self._entries(name)}
        return self._charts[name]

    def digest(self, name: str, version: str) -> str:
        """Returns a chart's digest from the index, or from its download if the index has none."""
        self._download_url(name, version)  # Flux will need one, so a pin must not hide that there is none
        listed = as_text(self.versions(name)[version].get("digest") or "").removeprefix("sha256:")
        return f"sha256:{listed or hashlib.sha256(self._archive(name, version)).hexdigest()}"

    def files(self, name: str, version: str, digest: str | None) -> FileTree:
        """Downloads a chart, checks it against `digest`, and returns its files."""
        content = self._archive(name, version)
        if digest and digest != f"sha256:{hashlib.sha256(content).hexdigest()}":
            raise ExternalError(
                f"{name} {version} from {self._url} does not have the digest {digest}",
                hint="it was published again; see `stackgen update`",
            )
        return chart_in(content, f"{name} {version}")

    def _archive(self, name: str, version: str) -> bytes:
        url = self._download_url(name, version)
        return _download(self._web, self._url, url, f"{name} {version}", raw=True)

    def _download_url(self, name: str, version: str) -> str:
        urls = dig(self.versions(name).get(version), "urls")
        if not urls or not isinstance(urls, list):
            raise ExternalError(
                f"{self._url} has no download for {name} {version}", hint="choose another version"
            )
        if (url := str(urls[0])).startswith("oci://"):
            moved = re.sub(r"[:@][^/]*$", "", url)
            raise ExternalError(
                f"{self._url} points to a registry for {name} {version}, and Flux doesn't follow that",
                hint=f"write `url: {moved}`, and drop `name`",
            )
        return url

    def _entries(self, name: str) -> list[Any]:
        """Parses a chart's entries in the index.

        An index can be tens of megabytes, so the chart's own part is cut out where possible.
        """
        try:
            text = decode(self._index, "index.yaml")
            part = re.search(rf"^  {re.escape(name)}:\n(?:(?:  [ -].*)?\n)+", text + "\n", re.M)
            whole = not part or re.search(r"[:-] \*\w+$", part[0], re.M)
            entries = dig(
                [*read_all(text if whole or not part else f"entries:\n{part[0]}", "index.yaml"), None][0],
                "entries",
            )
        except InputError:
            entries = None
        if not isinstance(entries, dict):
            raise ExternalError(f"{self._url} is not a Helm repository", hint="it must serve an index.yaml")
        if not isinstance(entries.get(name), list):
            raise ExternalError(f"{self._url} has no chart '{name}'", hint=suggest(name, entries))
        return [entry for entry in entries[name] if isinstance(entry, dict)]


def _download(web: Web, repository: str, target: str, what: str, *, raw: bool = False) -> bytes:
    """Fetches a URL that may be relative to the repository, whose login goes only to its own host."""
    base = httpx.URL(repository.rstrip("/") + "/")
    url = base.join(target)
    login = repository_login(repository) if same_origin(url, base) else None
    return web.get(url, authorization=login.header if login else None, raw=raw).require(what).body
