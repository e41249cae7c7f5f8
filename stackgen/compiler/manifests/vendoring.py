"""The part of fetched content that is worth committing."""

from __future__ import annotations

import posixpath

from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import dig
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.collect import Collector
from stackgen.model.files import FileTree, TreeFiles, below
from stackgen.model.lock import Request
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_GITS_OWN = (".gitignore", ".gitattributes", ".gitmodules")


def worth_keeping(tree: FileTree, request: Request) -> FileTree:
    """Returns the fetched files that go into `vendor/`.

    For a chart or bundle these come from its folder. For manifests they are the files that a build of `path`
    reads, at the paths that they had.
    """
    tree = {path: content for path, content in tree.items() if not path.endswith(_GITS_OWN)}
    files, folder = TreeFiles(tree), request.path
    if not files.is_folder(folder) and not files.is_file(folder):
        folders = {posixpath.dirname(path) for path in tree} - {""}
        raise InputError(f"{request.url} has no '{folder}'", hint=suggest(folder, folders))
    if request.vendor == "manifests":
        return _read_by_build(
            {path: content for path, content in tree.items() if not path.endswith(".j2")}, folder
        )
    inner = below(tree, folder)
    if request.vendor == "bundle":
        return {
            path: content for path, content in inner.items() if path.startswith(("manifests/", "metadata/"))
        }
    _require_whole_chart(inner, request)
    return inner


def _read_by_build(tree: FileTree, path: str) -> FileTree:
    collector = Collector(TreeFiles(tree))
    for unit in kustomize.units(collector, path or "."):
        if collector.files.is_folder(unit):
            kustomize.build(collector, unit, None, [])
        else:
            collector.objects(unit, None)
    if collector.remote:
        raise InputError(
            "it has a remote base, which the cluster would have to fetch",
            hint="vendor that base as an entry of its own",
        )
    if not collector.tree:
        raise InputError(f"there are no manifests at '{path or '.'}'", hint="set `path` to their folder")
    return {name: tree[name] for name in collector.tree}


def _require_whole_chart(tree: FileTree, request: Request) -> None:
    if "Chart.yaml" not in tree:
        raise InputError(
            f"{request.reference} has no Chart.yaml at '{request.path or '.'}'",
            hint="set `path` to the chart's folder",
        )
    chart = read_map(decode(tree["Chart.yaml"], "Chart.yaml"), "Chart.yaml", Dialect.MANIFEST)
    for name in (dig(dependency, "name") for dependency in chart.get("dependencies") or ()):
        if not any(path.startswith((f"charts/{name}/", f"charts/{name}-")) for path in tree):
            raise InputError(
                f"the chart does not hold its dependency '{name}'", hint="vendor the packaged chart instead"
            )
