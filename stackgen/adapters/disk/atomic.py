"""The files that stackgen keeps beside the inputs: written whole, or not at all."""

from __future__ import annotations

import os
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.overlay import OverlaidFiles
from stackgen.model.files import FileTree

_STAGED = (
    ".stackgen.lock.new",
    "rollouts/.*.yaml.new",
    *(f"{parent}/.*.{suffix}" for parent in ("vendor", "releases/*", "stacks") for suffix in ("new", "old")),
)


@dataclass
class InputWrites:
    """Changes to a fleet's inputs, by their path in it."""

    folders: dict[str, FileTree] = field(default_factory=dict)
    files: FileTree = field(default_factory=dict)
    deleted_files: list[str] = field(default_factory=list)
    deleted_folders: list[str] = field(default_factory=list)

    def apply(self, root: Path) -> None:
        """Makes the changes in order, folders first, so that no file names a folder that isn't there.

        If a file can't be written, those before it are undone.
        """
        for folder, tree in self.folders.items():
            write_folder(root / folder, tree)
        with ExitStack() as undo:
            for name in self.deleted_files:
                undo.callback(write_file, root / name, (root / name).read_bytes())
                (root / name).unlink()
            for name, content in self.files.items():
                before = (root / name).read_bytes() if (root / name).is_file() else None
                write_file(root / name, content)
                if before is None:
                    undo.callback((root / name).unlink)
                else:
                    undo.callback(write_file, root / name, before)
            undo.pop_all()
        for folder in self.deleted_folders:
            _delete_folder(root / folder)

    def preview(self, root: Path) -> OverlaidFiles:
        """Returns the fleet's files as they would be with these folders and files."""
        inner = {f"{folder}/{path}": x for folder, tree in self.folders.items() for path, x in tree.items()}
        return OverlaidFiles(root, inner | self.files, self.folders)


def clear_staged(root: Path) -> None:
    """Deletes what a killed run left half written, which `git add` would pick up."""
    for path in (path for pattern in _STAGED for path in root.glob(pattern)):
        with suppress(OSError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _beside(path: Path) -> Path:
    """Returns the path at which new content is staged before it replaces `path`.

    It is hidden, so that loading skips it; and always the same, so that the next run clears it away.
    """
    return path.with_name(f".{path.name}.new")


def write_file(path: Path, content: bytes) -> None:
    """Replaces a file in one step, and keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = _beside(path)
    try:
        with staged.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_folder(path: Path, tree: FileTree) -> None:
    """Replaces a folder with these files, which are all written before the old ones are deleted."""
    staged = _beside(path)
    shutil.rmtree(staged, ignore_errors=True)
    try:
        for name, content in tree.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        shutil.rmtree(path, ignore_errors=True)
        staged.rename(path)
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _delete_folder(path: Path) -> None:
    """Renames a folder and then deletes it, so that a run that is cut short leaves no half of it."""
    hidden = path.with_name(f".{path.name}.old")
    shutil.rmtree(hidden, ignore_errors=True)
    shutil.rmtree(path.rename(hidden))
