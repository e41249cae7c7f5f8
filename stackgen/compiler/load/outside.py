"""The files that a stack needs from elsewhere in the repository."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from stackgen.base.errors import InputError
from stackgen.base.tree import walk
from stackgen.compiler.load.attachments import named_paths
from stackgen.compiler.load.stacks import release_files
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.model.files import Files, FileTree
from stackgen.model.fleet import Stack
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode


def outside_paths(files: Files, stack: Stack, tree: FileTree) -> Iterator[str]:
    """Yields the paths that a stack names elsewhere in the repository, with its bases' folders and theirs.

    A path with an expression is left out, and so stays live.
    """
    own = f"stacks/{stack.name}"
    copies = stack.released_together
    pending = [path for each in copies for path in named_paths(each.document) if "\0" not in path]
    pending += [f"stacks/{each.name}" for each in copies]
    pending += [path for name, content in tree.items() for path in _referred_to(f"{own}/{name}", content)]
    seen = set()
    while pending:
        path = pending.pop()
        if (
            path in seen
            or path == own
            or path.startswith((f"{own}/", "inventory/"))
            or own.startswith(f"{path}/")
            or path == "."
        ):
            continue
        seen.add(path)
        for candidate in (path, f"{path}.j2"):
            if files.is_file(candidate):
                yield candidate
                pending += [posixpath.dirname(path)] if posixpath.basename(path) in NAMES else []
        if files.is_folder(path):
            yield path
            pending += [
                p
                for name, content in release_files(files, path).items()
                for p in _referred_to(f"{path}/{name}", content)
            ]


def _referred_to(path: str, content: bytes) -> Iterator[str]:
    if posixpath.basename(path).removesuffix(".j2") not in (*NAMES, "Chart.yaml", "requirements.yaml"):
        return
    with suppress(InputError):
        for _, node in walk(read_all(decode(content, path), path)):
            if (
                isinstance(node, str)
                and "\n" not in node
                and "${{" not in node
                and (target := node.split("=")[-1].removeprefix("file://").removeprefix("./")).startswith(
                    ".."
                )
            ):
                yield posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
