"""Content digests. They end up in object names, so the recipe must never change."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

Edits = dict[str, tuple[bytes | None, bytes | None]]
"""The old and new content of files, by path; None where there is no file."""


def digest_of(text: str, files: Mapping[str, bytes] | None = None) -> str:
    """Returns sixteen hex digits of a hash over some text and some files."""
    state = hashlib.sha256(text.encode())
    for path, content in sorted(files.items()) if files else ():
        state.update(f"\0{path}\0{len(content)}\0".encode())
        state.update(content)
    return state.hexdigest()[:16]


def digest_of_edits(edits: Edits) -> str:
    """Returns a digest of what each edited file held and will hold."""
    sides = {
        f"{path}:{side}": c for path, pair in edits.items() for side, c in enumerate(pair) if c is not None
    }
    return digest_of("", sides)


def digest_of_change(clusters: Mapping[str, str]) -> str:
    """Combines the digests of the changed clusters' edits into one.

    This is what `plan` prints and `render --expect` checks.
    """
    return digest_of("", {name: digest.encode() for name, digest in clusters.items()})


def checksum_of(files: Mapping[str, bytes]) -> str:
    """Returns the checksum of committed files, which ignores the line ends that git checks them out with."""
    state = hashlib.sha256()
    for path, content in sorted(files.items()):
        content = content if b"\0" in content else content.replace(b"\r\n", b"\n")
        state.update(f"{path}\0{len(content)}\0".encode() + content)
    return f"sha256:{state.hexdigest()}"
