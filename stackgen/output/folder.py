"""Compare a cluster's folder with what it should hold, and make it so."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.base.errors import ExternalError
from stackgen.model import layout
from stackgen.model.digest import Edits
from stackgen.model.files import FileTree

_HEADER = layout.HEADER.encode()
_STAGING = layout.STATE_FILE + ".new"
_UNFINISHED = ".stackgen.unfinished"  # empty; there from the first change to a folder until after the last


@dataclass
class Delta:
    writes: Mapping[str, bytes] = field(default_factory=dict)
    deletes: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # deleted already, but maybe not their folders
    state: bytes | None = None  # the new .stackgen.json, if it differs
    interim: bytes | None = None  # one to write first, so that a crash leaves no file without an owner
    foreign: list[str] = field(default_factory=list)  # someone else's files, in the way
    strays: list[str] = field(default_factory=list)  # someone else's files, which Flux would apply

    def __bool__(self) -> bool:
        return bool(self.writes or self.deletes or self.state)


def cluster_folders(output: Path) -> list[str]:
    """The folders in the output that may be a cluster's, ours or not."""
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


class ClusterFolder:
    def __init__(self, output: Path, folder: str) -> None:
        self._output = output
        self._folder = folder
        self.path = f"{output}/{folder}"

    def read(self, path: str) -> bytes | None:
        try:
            with io.FileIO(f"{self.path}/{path}") as file:
                return file.readall()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def read_all(self) -> FileTree | None:
        """Every file, ours or not. None if a symlink is involved."""
        found, links = self._scan()
        if links or self._is_linked() or os.path.islink(f"{self.path}/{layout.STATE_FILE}"):
            return None
        return {path: self.read(path) or b"" for path in (*found, layout.STATE_FILE)}

    def has_state(self) -> bool:
        return os.path.isfile(f"{self.path}/{layout.STATE_FILE}")

    def is_unfinished(self) -> bool:
        return os.path.lexists(f"{self.path}/{_UNFINISHED}")

    def is_ours(self) -> bool:
        return self.has_state() or any(self._has_header(p) for p in (layout.SYNC_FILE, layout.ADDONS_FILE))

    def compare(self, files: FileTree, owned: Collection[str]) -> Delta:
        found, links = self._scan()
        writes: FileTree = {}
        delta = Delta(writes)
        for path, content in files.items():
            if path not in found:
                writes[path] = content
            elif path in links or self.read(path) != content:
                writes[path] = content
                if path not in owned and not self._has_header(path):
                    delta.foreign.append(path)
        for path in sorted(found.difference(files)):
            if path in owned or path in (_STAGING, _UNFINISHED):
                delta.deletes.append(path)
            elif any(wanted.startswith(f"{path}/") for wanted in delta.writes):
                delta.foreign.append(path)
            elif _is_applied(path, files):
                delta.strays.append(path)
        delta.gone = [path for path in owned if path not in files and path not in found]
        if self._is_linked():
            delta.foreign.append(".")
        return delta

    def edits(self, delta: Delta) -> Edits:
        new = {**dict.fromkeys(delta.deletes), **dict(delta.writes.items())}
        new |= {layout.STATE_FILE: delta.state} if delta.state else {}
        return {path: (self.read(path), content) for path, content in new.items()}

    def apply(self, delta: Delta) -> None:
        """The memory goes last, so the guard still knows the old state if this is cut short."""
        for path in delta.gone:
            self._prune(path)
        if not delta:
            return
        try:
            made: set[str] = set()
            if not self.is_unfinished():
                self._write(_UNFINISHED, b"", made)
            if delta.interim:
                self._remember(delta.interim)
            for path in delta.deletes:
                if path not in (_STAGING, _UNFINISHED):
                    self._delete(path)
            for path, content in delta.writes.items():
                self._write(path, content, made)
            if delta.state and delta.state != delta.interim:
                self._remember(delta.state)
            if _STAGING in delta.deletes:
                Path(self.path, _STAGING).unlink(missing_ok=True)
            os.unlink(f"{self.path}/{_UNFINISHED}")
            if not delta.writes:
                self._prune(_UNFINISHED)
        except OSError as error:
            hint = "fix that and render again, which repairs the output"
            raise ExternalError(
                f"can't write {error.filename or self.path}: {error.strerror}", hint=hint
            ) from None

    def _is_linked(self) -> bool:
        steps = range(self._folder.count("/") + 1)
        return any(os.path.islink(f"{self._output}/{self._folder.rsplit('/', up)[0]}") for up in steps)

    def _has_header(self, path: str) -> bool:
        return (self.read(path) or b"").startswith(_HEADER.rstrip())

    def _scan(self) -> tuple[set[str], set[str]]:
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

    def _remember(self, content: bytes) -> None:
        self._write(_STAGING, content, {self.path})
        os.replace(f"{self.path}/{_STAGING}", f"{self.path}/{layout.STATE_FILE}")

    def _delete(self, path: str) -> None:
        os.unlink(f"{self.path}/{path}")
        self._prune(path)

    def _prune(self, path: str) -> None:
        """Remove the folders that a file leaves empty."""
        for parent in Path(self._folder, path).parents[:-1]:
            with suppress(OSError):
                os.rmdir(self._output / parent)


def _is_applied(path: str, files: FileTree) -> bool:
    """Flux takes every YAML file in a folder without a kustomization, and Helm every file of a chart."""
    top, *rest = path.split("/")
    if top == "charts" and rest:
        return f"charts/{rest[0]}/Chart.yaml" in files
    if not path.endswith((".yaml", ".yml", "/Kustomization")) or not rest:
        return False
    folder = f"addons/{rest[0]}"
    unlisted = f"{folder}/{layout.RELEASE_FILE}" in files and f"{folder}/kustomization.yaml" not in files
    return top in (layout.ROOT_FOLDER, layout.SPOKES_FOLDER, layout.LINK_FOLDER) or (
        top == "addons" and unlisted
    )
