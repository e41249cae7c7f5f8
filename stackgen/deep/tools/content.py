"""The files that a program reads."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple


class Content(NamedTuple):
    digest: str
    files: Mapping[str, bytes]


def content_of(files: Mapping[str, bytes]) -> Content:
    state = hashlib.sha256()
    for path in sorted(files):
        state.update(b"%b\0%d\0" % (os.fsencode(path), len(files[path])))
        state.update(files[path])
    return Content(state.hexdigest(), files)


class FolderFiles(Mapping[str, bytes]):
    """A folder's files, each read when it is asked for. Links are left out, as in Flux's artifacts."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._paths = paths

    @classmethod
    def scan(cls, folder: Path) -> FolderFiles:
        """Lists the files below `folder`, without reading them."""
        found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
        return cls({path.relative_to(folder).as_posix(): path for path in found if not path.is_symlink()})

    def __getitem__(self, path: str) -> bytes:
        return self._paths[path].read_bytes()

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
