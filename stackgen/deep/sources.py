"""The files of the charts and sources that rendered objects name."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from stackgen.adapters.remote.client import Upstream, request_for
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.deep.content.as_installed import as_installed
from stackgen.deep.content.chart import Chart, below, read_map
from stackgen.deep.content.contents import maps
from stackgen.deep.tools.content import Content, FolderFiles, content_of
from stackgen.deep.tools.once import Once
from stackgen.model.files import FileTree, inner_path
from stackgen.model.lock import Pin
from stackgen.model.mirrors import Mirrors
from stackgen.model.plan import Object, identify

_FETCHED = ("GitRepository", "OCIRepository", "HelmRepository")
_DEEPEST = 8


class OpaqueError(Exception):
    """Something can't be looked into. The text says why."""


class LoadedChart(NamedTuple):
    chart: Chart
    content: Content  # for Helm


def folder_in(path: object) -> str:
    """Returns a path that a Flux object gives, from the top of its source."""
    return inner_path(str(path or "")) or "."


def find_source(reference: object, user: Object, neighbours: Iterable[Object]) -> Object:
    """Returns the Flux source among `neighbours` that `user` refers to, or raises OpaqueError."""
    kind, name = (str(dig(reference, key)) for key in ("kind", "name"))
    wanted = "source.toolkit.fluxcd.io", kind, dig(reference, "namespace") or identify(user).namespace, name
    source = next((data for data in neighbours if data["kind"] == kind and identify(data) == wanted), None)
    if not source:
        raise OpaqueError(f"its {kind} {name} is not in the addon")
    return source


def _unmirrored(source: Object, mirrors: Mirrors) -> Object:
    return {**source, "spec": {**source["spec"], "url": mirrors.original(source["spec"]["url"])}}


class Sources:
    """A cache of fetched sources and loaded charts, safe for threads."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._folders: Once[Content] = Once()
        self._charts: Once[LoadedChart] = Once()

    def fetch(self, source: Object, chart: Object | None, mirrors: Mirrors) -> Content:
        """Returns the files of a Flux source, fetched from upstream and not from its mirror."""
        if source["kind"] not in _FETCHED or not isinstance(dig(source, "spec", "url"), str):
            raise OpaqueError(f"stackgen doesn't fetch this {source['kind']}")
        if not isinstance(source["spec"].get("ref") or {}, dict):
            raise InputError(f"the ref of {identify(source)} must be a map", hint="write it like {tag: v1}")
        folder = self._upstream.content_of(_unmirrored(source, mirrors), chart)
        return self._folders.get(folder, lambda: Content(folder.name, FolderFiles.scan(folder)))

    def pin(self, source: Object, chart: Object, mirrors: Mirrors) -> Pin | None:
        """Returns the commit or digest that was fetched for a GitRepository or OCIRepository."""
        if source["kind"] == "HelmRepository":
            return None
        return self._upstream.resolve(request_for(_unmirrored(source, mirrors), chart))

    def chart(self, content: Content, folder: str, build: str, *, defaults: bool) -> LoadedChart:
        """Returns the chart in `folder` with its dependencies. `build` is as for `as_installed`."""

        def load() -> LoadedChart:
            files = self._with_dependencies(content, folder, 0)
            if not defaults:  # `valuesFiles` take their place
                files["values.yaml"] = b""
            return LoadedChart(chart := Chart(files), content_of(as_installed(chart, build)))

        return self._charts.get((content.digest, folder, build, defaults), load)

    def _with_dependencies(self, content: Content, folder: str, depth: int) -> FileTree:
        """Returns a chart's files with the dependencies that it lacks, as Flux does for a chart in git."""
        files = below(content.files, folder)
        if "Chart.yaml" not in files:
            raise InputError(f"the source has no {folder}/Chart.yaml", hint="check `path` at this version")
        if depth > _DEEPEST:
            raise InputError("the chart's dependencies include each other", hint="break the cycle")
        chart = Chart(dict(files))
        locked = maps(read_map(files.get("Chart.lock")).get("dependencies"))
        for entry in locked or chart.dependencies:
            name, url = str(entry.get("name")), str(entry.get("repository") or "")
            if name in chart.subcharts:
                continue
            if url.startswith("file://"):
                beside = posixpath.normpath(posixpath.join(folder, url.removeprefix("file://")))
                inner = self._with_dependencies(content, beside, depth + 1)
            elif url.startswith(("oci://", "http://", "https://")):
                source = {"kind": "HelmRepository", "spec": {"url": url}}
                wanted = {"chart": name, "version": entry.get("version")}
                inner = dict(self.fetch(source, wanted, Mirrors()).files)
            else:
                continue  # Helm says that it is missing
            files |= {f"charts/{name}/{path}": data for path, data in inner.items()}
        return files
