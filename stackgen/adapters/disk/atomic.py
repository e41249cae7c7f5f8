"""The files that stackgen keeps beside the inputs: written whole, or not at all."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from stackgen.model.files import FileTree

_STAGED = (
    ".stackgen.lock.new",
    "rollouts/.*.yaml.new",
    *(f"{parent}/.*.{suffix}" for parent in ("vendor", "releases/*") for suffix in ("new", "old")),
)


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
