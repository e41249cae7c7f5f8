"""Keep a long-running process's memory flat."""

from __future__ import annotations

import ctypes
import gc

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """Make all threads share one heap: glibc gives each its own, which stays as large as it ever was."""
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def tidy() -> None:
    """Free what a check left behind, since its cycles hold sockets and whole inventories."""
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
