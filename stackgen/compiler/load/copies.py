"""Whether two copies of a stack, such as its working copy and one in a release, are the same."""

from __future__ import annotations

from stackgen.compiler.load.outside import outside_paths
from stackgen.compiler.load.stacks import release_files
from stackgen.model.files import Files, FileTree
from stackgen.model.fleet import Stack
from stackgen.model.lock import LOCK_FILE
from stackgen.model.stack_release import OUTSIDE, RECORD_FILE, as_frozen

_NOT_RENDERED = (".test.yaml", ".test.yml", ".snap", ".md", RECORD_FILE, LOCK_FILE)


def first_difference(files: Files, one: Stack, other: Stack) -> str | None:
    """Returns the path of a file in which the copies differ, if there is one."""
    ours, theirs = _content(files, one), _content(files, other)
    return next((path for path in sorted({*ours, *theirs}) if ours.get(path) != theirs.get(path)), None)


def _content(files: Files, stack: Stack) -> FileTree:
    """Returns all that a copy reads, by the paths of the working copy."""
    files, own = _AsWritten(files, stack.release) if stack.release else files, f"stacks/{stack.name}"
    tree = release_files(files, own)
    content = {f"{own}/{path}": data for path, data in tree.items()}
    for path in outside_paths(files, stack, tree):
        if files.is_folder(path):
            content |= {f"{path}/{inner}": data for inner, data in release_files(files, path).items()}
        else:
            content[path] = files.read(path)
    return {path: data for path, data in content.items() if not path.endswith(_NOT_RENDERED)}


class _AsWritten:
    """A release's files, at the places from which they were frozen."""

    def __init__(self, files: Files, release: str) -> None:
        self._files = files
        self._release = release

    def is_file(self, path: str) -> bool:
        return self._files.is_file(as_frozen(path, self._release))

    def is_folder(self, path: str) -> bool:
        return self._files.is_folder(as_frozen(path, self._release))

    def names(self, folder: str) -> list[str]:
        return [name for name in self._files.names(as_frozen(folder, self._release)) if name != OUTSIDE]

    def read(self, path: str) -> bytes:
        return self._files.read(as_frozen(path, self._release))

    def absolute(self, path: str) -> str:
        return self._files.absolute(path)

    def real(self, path: str) -> str:
        return self._files.real(as_frozen(path, self._release))
