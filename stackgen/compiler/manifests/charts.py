"""Read a chart's folder as Flux will need it: with the dependencies that lie beside it."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from fnmatch import fnmatchcase

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark
from stackgen.base.tree import Map, as_text, derive, dig
from stackgen.compiler.manifests.entries import entries
from stackgen.model.files import Files, FileTree, beside, files_below
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

# What Helm parses or people read. Any other file is data, which a template may pass on as it is.
_TEXT = re.compile(
    r"(?:charts/[^/]+/)*(?:(?:templates|crds)/.*\.(?:ya?ml|json|tpl|txt|md)"
    r"|(?:Chart|requirements|values[^/]*)\.(?:ya?ml|json|lock)|[^/]*\.md|\.helmignore)"
)
_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitignore", ".gitattributes", ".sourceignore", ".swp", "~")
_LISTS = ("Chart.yaml", "requirements.yaml", "Chart.lock", "requirements.lock")


def read_chart(files: Files, folder: str, above: tuple[str, ...] = ()) -> FileTree:
    """Returns a chart's files. A `file://` dependency outside its folder is copied into `charts/`."""
    if folder in above or len(above) > limits.REFERENCES:
        raise InputError(
            f"charts include each other: {' -> '.join((*above, folder))}", hint="break the cycle"
        )
    tree = _own_files(files, folder)
    copied: set[str] = set()
    for file in (name for name in _LISTS if b"file://" in tree.get(name, b"")):
        listing = as_helm_reads(tree[file], posixpath.join(folder, file))
        dependencies = []
        for entry, mark in entries(listing, "dependencies"):
            name, path = str(dig(entry, "name")), _outside(str(dig(entry, "repository")))
            if path and name not in copied and not _holds(tree, name):
                copied.add(name)
                try:
                    inner = read_chart(files, beside(mark, path), (*above, folder))
                except InputError as error:
                    raise error.at(mark) from None
                tree |= {f"charts/{name}/{each}": content for each, content in inner.items()}
                _check_size(sum(map(len, tree.values())), folder)
            dependencies.append(
                {**entry, "repository": f"file://./charts/{name}"} if path and name in copied else entry
            )
        if copied:
            tree[file] = emit({**listing, "dependencies": dependencies}).encode()
    return tree


def _outside(repository: str) -> str | None:
    path = posixpath.normpath(repository.removeprefix("file://"))
    return path if repository.startswith("file://") and path.startswith(("..", "/")) else None


def _holds(tree: FileTree, name: str) -> bool:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"'{name}' is not the name of a chart", hint="check the chart's dependencies")
    held = re.compile(rf"charts/{re.escape(name)}(?:/Chart\.yaml|-v?\d[^/]*\.tgz)")
    return any(map(held.fullmatch, tree))


def _own_files(files: Files, folder: str) -> FileTree:
    if not files.is_file(manifest := posixpath.join(folder, "Chart.yaml")):
        raise InputError(f"there is no {manifest}", hint="name the chart's folder, starting at this file")
    tree: FileTree = {}
    size = 0
    for path in files_below(files, folder, hidden=True):
        if not path.endswith(_IGNORED_FILES):
            content, inner = files.read(path), posixpath.relpath(path, folder)
            _check_size(size := size + len(content), folder)
            with suppress(InputError):
                content = decode(content, path).encode() if _TEXT.fullmatch(inner) else content
            tree[inner] = content
    for inner, content in tree.items():
        if len(content) > limits.CHART_FILE_BYTES and not is_ignored(inner, tree.get(".helmignore", b"")):
            message = f"Flux loads no chart with a file of more than {limits.CHART_FILE_BYTES >> 20} MiB"
            raise InputError(
                message, Mark(posixpath.join(folder, inner)), "split it, or list it in .helmignore"
            )
    return tree


def _check_size(size: int, folder: str) -> None:
    if size > limits.CHART_BYTES:
        message = f"the chart in {folder} holds more than {limits.CHART_BYTES >> 20} MiB"
        raise LimitError(message, hint="Helm loads no more; move out what the chart doesn't need")


def is_ignored(path: str, helmignore: bytes) -> bool:
    """Tells whether a pattern names the file or a folder above it: by its path if it has a slash."""
    steps = path.split("/")
    paths = ["/".join(steps[: end + 1]) for end in range(len(steps))]
    patterns = (line.strip().rstrip("/") for line in helmignore.decode(errors="replace").splitlines())
    return any(fnmatchcase(each, x.lstrip("/")) for x in patterns for each in (paths if "/" in x else steps))


def as_helm_reads(content: bytes, file: str) -> Map:
    """Parses a file like Chart.yaml, with its names and versions as text.

    The file is written again, so `appVersion: 1.10` must stay text.
    """
    return _with_text(read_map(decode(content, file), file, Dialect.MANIFEST))


def _with_text(node: Map) -> Map:
    fields = dict(node)
    for key, value in node.items():
        if key in ("name", "version", "appVersion", "kubeVersion") and value is not None:
            fields[key] = as_text(value)
        elif key == "dependencies" and isinstance(value, list):
            fields[key] = [_with_text(item) if isinstance(item, Map) else item for item in value]
    return derive(fields, node)
