"""A chart kept in the repository."""

from __future__ import annotations

import posixpath
from contextlib import suppress

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark
from stackgen.base.tree import Map, as_text, derive, locate
from stackgen.base.versions import parse_version
from stackgen.model.digest import digest_of
from stackgen.model.files import Files, FileTree, files_below
from stackgen.model.plan import LocalChart
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_TEXT = (".yaml", ".yml", ".json", ".tpl", ".txt", ".md", ".lock", ".helmignore")
_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitignore", ".gitattributes", ".sourceignore", ".swp", "~")


def load_chart(files: Files, folder: str, mark: Mark, cache: dict[str, LocalChart]) -> LocalChart:
    """Reads the chart in `folder`, and adds a digest of its files to its version."""
    if folder not in cache:
        try:
            cache[folder] = _load(files, folder)
        except InputError as error:
            raise error.at(mark) from None
    return cache[folder]


def _load(files: Files, folder: str) -> LocalChart:
    manifest = posixpath.join(folder, "Chart.yaml")
    if not files.is_file(manifest):
        raise InputError(f"there is no {manifest}", hint="name the chart's folder, starting at this file")
    tree: FileTree = {}
    size = 0
    for path in files_below(files, folder, hidden=True):
        if not path.endswith(_IGNORED_FILES):
            content = files.read(path)
            if (size := size + len(content)) > limits.CHART_BYTES:
                message = f"the chart in {folder} holds more than {limits.CHART_BYTES >> 20} MiB"
                raise LimitError(message, hint="Helm loads no more; move out what the chart doesn't need")
            with suppress(InputError):
                content = decode(content, path).encode() if path.endswith(_TEXT) else content
            tree[posixpath.relpath(path, folder)] = content
    chart = _as_helm_reads(read_map(decode(tree["Chart.yaml"], manifest), manifest, Dialect.MANIFEST))
    if not chart.get("name") or not parse_version(chart.get("version") or ""):
        raise InputError(
            "a chart needs a name and a version", locate(chart, "version"), "write 'version: 1.0.0'"
        )
    digest = digest_of("", tree)[:8]
    version = f"{chart['version']}{'.' if '+' in chart['version'] else '+'}{digest}"
    tree["Chart.yaml"] = emit(derive({**chart, "version": version}, chart)).encode()
    return LocalChart(chart["name"], version, digest, tree)


def _as_helm_reads(node: Map) -> Map:
    """Returns Chart.yaml's data with its names and versions as text.

    The file is written again with a new version, so `appVersion: 1.10` must stay text.
    """
    fields = dict(node)
    for key, value in node.items():
        if key in ("name", "version", "appVersion", "kubeVersion") and value is not None:
            fields[key] = as_text(value)
        elif key == "dependencies" and isinstance(value, list):
            fields[key] = [_as_helm_reads(item) if isinstance(item, Map) else item for item in value]
    return derive(fields, node)
