"""File trees written as Python data."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

# Bytes and text stand for themselves, a dict for a YAML document, and a list for several.
Content = bytes | str | dict[str, Any] | list[dict[str, Any]]
Tree = Mapping[str, Content]


def write(folder: Path, tree: Tree) -> None:
    for name, content in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_encode(content))


def archive(tree: Tree) -> bytes:
    """Return the tree as a gzipped tar file."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in tree.items():
            data = _encode(content)
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def _encode(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content
    if isinstance(content, str):
        return content.encode()
    return yaml.safe_dump_all(content if isinstance(content, list) else [content], sort_keys=False).encode()
