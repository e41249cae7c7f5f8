"""Read and write a cluster's folder in the working copy."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base import limits
from stackgen.base.errors import ExternalError
from stackgen.model import layout
from stackgen.model.files import Files
from stackgen.output.folder import STAGING, UNFINISHED, Delta, Folder


def cluster_folders(output: Path) -> list[str]:
    """Lists the folders in the output that may be a cluster's, ours or not."""
    tops = _folders_in(str(output))
    spokes = (
        layout.folder_of(name, hub)
        for hub in tops
        for name in _folders_in(f"{output}/{hub}/{layout.SPOKES_FOLDER}")
    )
    return [*tops, *spokes]


def _folders_in(path: str) -> list[str]:
    try:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except (FileNotFoundError, NotADirectoryError):
        return []


class DiskFolder(Folder):
    def __init__(self, output: Path, folder: str) -> None:
        self._output = output
        self._folder = folder
        self.path = f"{output}/{folder}"

    def read(self, path: str) -> bytes | None:
        try:
            if path == layout.STATE_FILE:  # this much shows that it is past its limit
                with open(f"{self.path}/{path}", "rb") as state:
                    return state.read(limits.FILE_BYTES + 1)
            with io.FileIO(f"{self.path}/{path}") as file:
                return file.readall()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def has(self, path: str) -> bool:
        return os.path.isfile(f"{self.path}/{path}")

    def is_unfinished(self) -> bool:
        return os.path.lexists(f"{self.path}/{UNFINISHED}")

    def as_files(self) -> Files:
        return DiskFiles(Path(self.path))

    def ids(self, id_of: Callable[[str, bytes], str]) -> dict[str, str] | None:
        return None if os.path.islink(f"{self.path}/{layout.STATE_FILE}") else super().ids(id_of)

    def apply(self, delta: Delta) -> None:
        """Writes and deletes files. The state goes last, so a crash leaves the guard the old one."""
        for path in delta.gone:
            self._prune(path)
        if not delta:
            return
        try:
            made: set[str] = set()
            if not self.is_unfinished():
                self._write(UNFINISHED, b"", made)
            if delta.interim:
                self._write_state(delta.interim)
            for path in delta.deletes:
                if path not in (STAGING, UNFINISHED):
                    self._delete(path)
            for path, content in delta.writes.items():
                self._write(path, content, made)
            if delta.state and delta.state != delta.interim:
                self._write_state(delta.state)
            if STAGING in delta.deletes:
                Path(self.path, STAGING).unlink(missing_ok=True)
            os.unlink(f"{self.path}/{UNFINISHED}")
            if not delta.writes:
                self._prune(UNFINISHED)
        except OSError as error:
            hint = "fix that and render again, which repairs the output"
            raise ExternalError(
                f"can't write {error.filename or self.path}: {error.strerror}", hint=hint
            ) from None

    def is_linked(self) -> bool:
        steps = range(self._folder.count("/") + 1)
        return any(os.path.islink(f"{self._output}/{self._folder.rsplit('/', up)[0]}") for up in steps)

    def scan(self) -> tuple[set[str], set[str]]:
        found, links, pending = set(), set(), [""]
        while pending:
            prefix = pending.pop()
            with suppress(FileNotFoundError), os.scandir(f"{self.path}/{prefix}") as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        if prefix != f"{layout.SPOKES_FOLDER}/":  # those are other clusters' folders
                            pending.append(f"{prefix}{entry.name}/")
                        continue
                    found.add(prefix + entry.name)
                    if not entry.is_file(follow_symlinks=False):
                        links.add(prefix + entry.name)
        found.discard(layout.STATE_FILE)
        return found, links

    def _write(self, path: str, content: bytes, made: set[str]) -> None:
        full = f"{self.path}/{path}"
        folder = full.rpartition("/")[0]
        if folder not in made:
            made.add(folder)
            try:
                os.mkdir(folder)
            except OSError:
                os.makedirs(folder, exist_ok=True)
        try:
            descriptor = os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            os.unlink(full)  # it may be a link to a file that is not ours
            descriptor = os.open(full, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            os.close(descriptor)

    def _write_state(self, content: bytes) -> None:
        self._write(STAGING, content, {self.path})
        os.replace(f"{self.path}/{STAGING}", f"{self.path}/{layout.STATE_FILE}")

    def _delete(self, path: str) -> None:
        os.unlink(f"{self.path}/{path}")
        self._prune(path)

    def _prune(self, path: str) -> None:
        """Removes the folders that a file leaves empty."""
        for parent in Path(self._folder, path).parents[:-1]:
            with suppress(OSError):
                os.rmdir(self._output / parent)
