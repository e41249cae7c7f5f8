"""A lock that admits one writer at a time."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def locked(*folders: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Locks the folders themselves for the block, which leaves nothing behind if the process is killed."""
    with ExitStack() as stack:
        for folder in sorted({folder.resolve() for folder in folders if folder.is_dir()}):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                note("Waiting for another stackgen in this fleet")
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
