"""The user's cache of downloads, shared between test runs and their workers."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def root() -> Path:
    """Return the folder that holds everything the bed downloads."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stackgen-tests"


def folder(name: str, fill: Callable[[Path], None]) -> Path:
    """Return a cached folder, calling `fill` on it unless some process has already completed that.

    It is filled in place, since conda packages record their prefix; a marker tells a complete
    folder from an interrupted one.
    """
    path = root() / name
    marker = path / ".complete"
    root().mkdir(parents=True, exist_ok=True)
    if marker.exists():
        return path
    with (root() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not marker.exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            fill(path)
            marker.touch()
    return path
