"""Unpacking archives in memory. Nothing is extracted to a path that the archive chose."""

from __future__ import annotations

import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from stackgen.base import limits
from stackgen.base.errors import InputError
from stackgen.model.files import FileTree, below

_MAGIC = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"PK\x03\x04")


def is_archive(content: bytes) -> bool:
    return content.startswith(_MAGIC) or content[257:262] == b"ustar"


def unpack(content: bytes, source: str, *, layer: bool = False) -> FileTree:
    """Returns the files of a tar or zip archive.

    Links and devices are dropped, as Flux drops them. An image's `layer` may have absolute names.
    """
    tree: FileTree = {}
    room = limits.UNPACKED_BYTES
    try:
        for number, (name, file) in enumerate(_members(content)):
            path = posixpath.normpath(name.lstrip("/") if layer else name)
            if path.startswith("/") or "\\" in path or ".." in path.split("/"):
                raise InputError(
                    f"{source} has the entry '{name}', which leaves its folder", hint="don't use this archive"
                )
            data = file.read(room + 1) if file else b""
            room -= len(data)
            if room < 0 or number >= limits.UNPACKED_FILES:
                bound = f"{limits.UNPACKED_BYTES >> 20} MiB or {limits.UNPACKED_FILES:,} files"
                raise InputError(f"{source} unpacks to more than {bound}", hint="use a smaller archive")
            if file and ".git" not in path.lower().split("/"):
                tree[path] = data
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{source} is not a readable archive: {error}", hint="use tar, tar.gz or zip"
        ) from None
    return tree


def _members(content: bytes) -> Iterator[tuple[str, IO[bytes] | None]]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            for entry in zipped.infolist():
                is_link = entry.external_attr >> 28 == 0o12
                yield entry.filename, None if entry.is_dir() or is_link else zipped.open(entry)
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            yield member.name, archive.extractfile(member) if member.isreg() else None


def chart_in(content: bytes, source: str) -> FileTree:
    """Returns a packaged chart's files, without the folder around them."""
    tree = unpack(content, source)
    tops = [path.partition("/")[0] for path in tree if path.partition("/")[2] == "Chart.yaml"]
    if not tops:
        raise InputError(f"{source} is not a Helm chart", hint="for plain manifests use `source`")
    return below(tree, tops[0])
