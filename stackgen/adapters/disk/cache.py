"""The user's cache folder. Nothing in it is needed, so it may be deleted at any time."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("STACKGEN_CACHE") or Path(base, "stackgen"))


def is_cache_on() -> bool:
    """Tells whether the tricks for speed may be used, which `STACKGEN_NO_CACHE` forbids."""
    return not os.environ.get("STACKGEN_NO_CACHE")


def read_entry(name: str) -> Any:
    """Returns the data of a cache entry, or None if it is missing or damaged."""
    with suppress(OSError, RuntimeError, ValueError):
        checksum, _, content = (cache_folder() / name).read_bytes().partition(b"\n")
        if checksum.decode() == hashlib.sha256(content).hexdigest():
            return json.loads(content)
    return None


def write_entry(name: str, data: Any) -> None:
    """Stores JSON data in the cache, and ignores a failure.

    A full disk, or a home that is read-only, only makes the next run slower.
    """
    content = json.dumps(data).encode()
    with suppress(OSError, RuntimeError):
        file = cache_folder() / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"%b\n%b" % (hashlib.sha256(content).hexdigest().encode(), content))
