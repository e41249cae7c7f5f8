"""A cluster's folder, wherever it is kept, and how it differs from what it should hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from stackgen.model import layout
from stackgen.model.digest import Edits
from stackgen.model.files import Files, FileTree, TreeFiles

STAGING = layout.STATE_FILE + ".new"
UNFINISHED = ".stackgen.unfinished"  # empty; there from the first change to a folder until after the last
_HEADER = layout.HEADER.encode()


@dataclass(kw_only=True)
class Delta:
    """The files to write and delete in one cluster's folder. It is false if there are none."""

    writes: Mapping[str, bytes] = field(default_factory=dict)
    deletes: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # deleted already, but maybe not their folders
    state: bytes | None = None  # the new .stackgen.json, if it differs
    interim: bytes | None = None  # one to write first, so that a crash leaves no file without an owner
    foreign: list[str] = field(default_factory=list)  # someone else's files, in the way
    strays: list[str] = field(default_factory=list)  # someone else's files, which Flux would apply

    def __bool__(self) -> bool:
        return bool(self.writes or self.deletes or self.state)


class Folder(ABC):
    """One cluster's folder in the output, without those of its spokes."""

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """Returns a file's content, or None if there is no such file."""

    @abstractmethod
    def has(self, path: str) -> bool:
        """Tells whether there is a file at `path`."""

    @abstractmethod
    def scan(self) -> tuple[set[str], set[str]]:
        """Returns the paths of all files but the state file, and those of them that are symlinks."""

    def holds(self, path: str, content: bytes) -> bool:
        """Tells whether a file has exactly this content."""
        return self.read(path) == content

    def ids(self, id_of: Callable[[str, bytes], str]) -> dict[str, str] | None:
        """Returns git's id of every file, or None if a symlink is involved. `id_of` works one out."""
        found, links = self.scan()
        if links or self.is_linked():
            return None
        return {path: id_of(path, self.read(path) or b"") for path in (*found, layout.STATE_FILE)}

    def is_linked(self) -> bool:
        """Tells whether a symlink leads to the folder."""
        return False

    def as_files(self) -> Files:
        return TreeFiles(self.tree())

    def tree(self) -> FileTree:
        """Returns every file, stackgen's or not. A missing state file reads as empty."""
        return {path: self.read(path) or b"" for path in (*self.scan()[0], layout.STATE_FILE)}

    def has_state(self) -> bool:
        return self.has(layout.STATE_FILE)

    def is_unfinished(self) -> bool:
        """Tells whether a render was cut short while it wrote here."""
        return self.has(UNFINISHED)

    def is_ours(self) -> bool:
        """Tells whether stackgen has written here."""
        return self.has_state() or any(self._has_header(p) for p in (layout.SYNC_FILE, layout.ADDONS_FILE))

    def compare(self, files: FileTree, owned: Collection[str]) -> Delta:
        """Returns what it takes for the folder to hold `files`. Only `owned` files are deleted."""
        found, links = self.scan()
        writes: FileTree = {}
        delta = Delta(writes=writes)
        for path, content in files.items():
            if path not in found:
                writes[path] = content
            elif path in links or not self.holds(path, content):
                writes[path] = content
                if path not in owned and not self._has_header(path):
                    delta.foreign.append(path)
        for path in sorted(found.difference(files)):
            if path in owned or path in (STAGING, UNFINISHED):
                delta.deletes.append(path)
            elif any(wanted.startswith(f"{path}/") for wanted in delta.writes):
                delta.foreign.append(path)
            elif _is_applied(path, files):
                delta.strays.append(path)
        delta.gone = [path for path in owned if path not in files and path not in found]
        if self.is_linked():
            delta.foreign.append(".")
        return delta

    def edits(self, delta: Delta) -> Edits:
        """Returns the old and new content of each file that `delta` touches."""
        new = {**dict.fromkeys(delta.deletes), **dict(delta.writes.items())}
        new |= {layout.STATE_FILE: delta.state} if delta.state else {}
        return {path: (self.read(path), content) for path, content in new.items()}

    def _has_header(self, path: str) -> bool:
        return (self.read(path) or b"").startswith(_HEADER.rstrip())


def _is_applied(path: str, files: FileTree) -> bool:
    """Tells whether a stray file would reach the cluster.

    Flux takes every YAML file in a folder without a kustomization, and Helm every file of a chart.
    """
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
