"""The earlier output that a render is compared with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from stackgen.adapters.disk.files import find_fleet
from stackgen.model.files import FileTree
from stackgen.model.layout import STATE_FILE
from stackgen.output.disk_folder import DiskFolder, cluster_folders
from stackgen.output.folder import Folder
from stackgen.output.state.history import History


class Baseline(ABC):
    """Gives each cluster's earlier files, and the history that led to them."""

    def __init__(self, output: Path, history: History, *, root: Path | None, commits: bool) -> None:
        """`root` is the fleet's folder, unless `--output` chose the output's place.

        `commits` says that the new output is bound for git, and so for the clusters.
        """
        self.output = output
        self.history = history
        self._root = root
        self._commits = commits

    @abstractmethod
    def folders(self) -> list[str]:
        """Lists the folders that may be a cluster's."""

    @abstractmethod
    def folder(self, path: str) -> Folder: ...

    def prefetch(self, wanted: Mapping[str, FileTree]) -> None:  # noqa: B027
        """Gets ready to compare some folders with the `wanted` files, where reading one by one is slow."""

    def read_ahead(self, wanted: Mapping[str, Iterable[str]]) -> None:  # noqa: B027
        """Is like `prefetch`, for just these files of each folder."""

    def was_removed(self, path: str) -> bool:
        """Tells whether a cluster's removal has had its consent, and only waits to be committed."""
        return False

    def is_blind(self) -> bool:
        """Tells whether a shallow clone hides if there was output before. A mere preview may go on."""
        if not (self._commits or self._root) or not self.history.may_hide_output():
            return False
        return self._commits or not self.history.is_ignored()

    def former_outputs(self, folders: set[str]) -> list[Path]:
        """Finds where these clusters' output was, if `output` has moved. They still run what that says."""
        root = self._root
        if not root or (self.output.exists() and self.history.folders()):
            return []
        tops = (file.parent for depth in (2, 3, 4) for file in root.glob("*/" * depth + STATE_FILE))
        others = (top for top in tops if top.name in folders and not top.is_relative_to(self.output))
        return sorted({top.parent.relative_to(root) for top in others if find_fleet(top) == root})

    def former_state(self, output: Path, path: str) -> bytes | None:
        """Reads a cluster's state file in one of the `former_outputs`."""
        assert self._root
        return DiskFolder(self._root / output, path).read(STATE_FILE)


class WorkingCopy(Baseline):
    """The output on disk, which `render` changes."""

    def folders(self) -> list[str]:
        return cluster_folders(self.output)

    def folder(self, path: str) -> DiskFolder:
        return DiskFolder(self.output, path)

    def was_removed(self, path: str) -> bool:
        return self.history.was_removed(path)


class NoOutput(Baseline):
    """The output of a fleet whose clusters are all new."""

    def __init__(self, output: Path) -> None:
        super().__init__(output, History(None, ""), root=None, commits=False)

    def folders(self) -> list[str]:
        return []

    def folder(self, path: str) -> Folder:
        return _EmptyFolder()


class _EmptyFolder(Folder):
    def read(self, path: str) -> None:
        return None

    def has(self, path: str) -> bool:
        return False

    def scan(self) -> tuple[set[str], set[str]]:
        return set(), set()
