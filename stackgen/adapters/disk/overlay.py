"""The repository as it would be with more files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.model.files import FileTree


class OverlaidFiles(DiskFiles):
    def __init__(self, root: Path, more: FileTree, replaced: Iterable[str] = ()) -> None:
        """The `replaced` folders hold only what `more` has."""
        super().__init__(root)
        self._more = more
        self._replaced = tuple(f"{folder}/" for folder in replaced)
        self._folders: dict[str, set[str]] = {}
        for path in more:
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, set()).add(name)
        self._folders["."] = self._folders.get("", set())

    def is_file(self, path: str) -> bool:
        return path in self._more or (not path.startswith(self._replaced) and super().is_file(path))

    def is_folder(self, path: str) -> bool:
        return path in self._folders or (not path.startswith(self._replaced) and super().is_folder(path))

    def names(self, folder: str) -> list[str]:
        if f"{folder}/".startswith(self._replaced):
            return sorted(self._folders.get(folder, ()))
        on_disk = super().names(folder) if folder not in self._folders or super().is_folder(folder) else ()
        return sorted({*on_disk, *self._folders.get(folder, ())})

    def read(self, path: str) -> bytes:
        return self._more[path] if path in self._more else super().read(path)
