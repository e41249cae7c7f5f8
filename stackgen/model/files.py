"""How the pure layers see the repository."""

from __future__ import annotations

import posixpath
from typing import Protocol

from stackgen.base.errors import InputError, Mark
from stackgen.model.stack_release import as_frozen, as_written, release_of

FileTree = dict[str, bytes]
"""The content of files, by POSIX path."""


class Files(Protocol):
    """Read-only files by POSIX path. A path that leaves the repository is an InputError."""

    def is_file(self, path: str) -> bool: ...

    def is_folder(self, path: str) -> bool: ...

    def names(self, folder: str) -> list[str]:
        """Returns the names in a folder, sorted."""

    def read(self, path: str) -> bytes: ...

    def absolute(self, path: str) -> str:
        """Returns the path from the repository's top, which never starts with `..`."""

    def real(self, path: str) -> str:
        """Returns the path with its symlinks followed."""


def beside(mark: Mark | None, path: str) -> str:
    """Resolves `path` against the file that names it."""
    if path.startswith("/") or "\0" in path or not path:
        raise InputError(f"'{path}' is not a relative path", mark, "paths start at the file that names them")
    file = mark.file if mark else ""
    release = release_of(file)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(as_written(file)), path))
    return as_frozen(target, release) if release else target


def files_below(files: Files, folder: str, *, hidden: bool = False) -> list[str]:
    """Returns the path of every file under a folder, sorted. `.git` is skipped even with `hidden`."""
    found = []
    for name in files.names(folder):
        path = posixpath.join(folder, name)
        if name == ".git" or (name.startswith(".") and not hidden):
            continue
        found += files_below(files, path, hidden=hidden) if files.is_folder(path) else [path]
    return found


def read_folder(files: Files, folder: str, skip: tuple[str, ...] = ()) -> FileTree:
    """Reads every file under a folder, hidden ones too, by its path in the folder.

    Files whose names end in one of `skip` are left out.
    """
    paths = (path for path in files_below(files, folder, hidden=True) if not path.endswith(skip))
    return {path.removeprefix(f"{folder}/"): files.read(path) for path in paths}


def below(tree: FileTree, folder: str) -> FileTree:
    """Returns the files under `folder`, by their path from it."""
    prefix = f"{folder}/" if folder else ""
    return {path.removeprefix(prefix): content for path, content in tree.items() if path.startswith(prefix)}


def inner_path(path: str | None) -> str:
    """Normalises a path in a source as Flux does: it can't leave the top, which is the empty path."""
    return posixpath.normpath("/" + (path or "").lstrip("/"))[1:]


class TreeFiles:
    """Files that are held in memory."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree

    def is_file(self, path: str) -> bool:
        return path in self._tree

    def is_folder(self, path: str) -> bool:
        return bool(self.names(path))

    def names(self, folder: str) -> list[str]:
        prefix = "" if folder in ("", ".") else f"{folder}/"
        return sorted(
            {path[len(prefix) :].partition("/")[0] for path in self._tree if path.startswith(prefix)}
        )

    def read(self, path: str) -> bytes:
        if path not in self._tree:
            raise InputError(f"'{path}' is not a file")
        return self._tree[path]

    def absolute(self, path: str) -> str:
        return path

    def real(self, path: str) -> str:
        return path
