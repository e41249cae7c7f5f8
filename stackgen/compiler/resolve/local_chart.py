"""A chart kept in the repository."""

from __future__ import annotations

import posixpath

from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import derive, locate
from stackgen.base.versions import parse_version
from stackgen.compiler.manifests.charts import as_helm_reads, read_chart
from stackgen.model.digest import digest_of
from stackgen.model.files import Files
from stackgen.model.plan import LocalChart
from stackgen.yamlio.emit import emit


def load_chart(files: Files, folder: str, mark: Mark, cache: dict[str, LocalChart]) -> LocalChart:
    """Reads the chart in `folder`, and adds a digest of its files to its version."""
    if folder not in cache:
        try:
            cache[folder] = _load(files, folder)
        except InputError as error:
            raise error.at(mark) from None
    return cache[folder]


def _load(files: Files, folder: str) -> LocalChart:
    tree = read_chart(files, folder)
    manifest = posixpath.join(folder, "Chart.yaml")
    chart = as_helm_reads(tree["Chart.yaml"], manifest)
    if not chart.get("name") or not parse_version(chart.get("version") or ""):
        raise InputError(
            "a chart needs a name and a version", locate(chart, "version"), "write 'version: 1.0.0'"
        )
    digest = digest_of("", tree)[:8]
    version = f"{chart['version']}{'.' if '+' in chart['version'] else '+'}{digest}"
    tree["Chart.yaml"] = emit(derive({**chart, "version": version}, chart)).encode()
    return LocalChart(chart["name"], version, digest, tree)
