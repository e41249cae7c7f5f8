"""Content digests. They end up in object names, so the recipe must never change."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping


def digest_of(text: str, files: Mapping[str, bytes] | None = None) -> str:
    """Sixteen hex digits over some text and some files."""
    state = hashlib.sha256(text.encode())
    for path, content in sorted(files.items()) if files else ():
        state.update(f"\0{path}\0{len(content)}\0".encode())
        state.update(content)
    return state.hexdigest()[:16]
