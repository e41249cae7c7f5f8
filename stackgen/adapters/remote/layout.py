"""An archive of images and artifacts: an OCI image layout in a tar file, as skopeo and oras read it."""

from __future__ import annotations

import io
import json
import shutil
import tarfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dig
from stackgen.model.artifact import MANIFEST, Manifest

_NAME = "org.opencontainers.image.ref.name"
_HINT = "use a whole file from `stackgen mirror --to-archive`"


def _path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


@dataclass
class Layout:
    """One archive, safe for threads. `entries` has the descriptor of each reference."""

    file: Path
    archive: tarfile.TarFile
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self, path: str, into: IO[bytes], most: float = float("inf")) -> None:
        with self._lock:
            try:
                member = self.archive.getmember(path)
                content = self.archive.extractfile(member) if member.isreg() and member.size <= most else None
                if not content:
                    raise KeyError(path)
                shutil.copyfileobj(content, into)
            except (KeyError, tarfile.TarError):
                raise InputError(
                    f"the archive lacks {path}, or it is damaged", Mark(str(self.file)), _HINT
                ) from None

    def document(self, path: str) -> bytes:
        """Returns a manifest or the index, which must be a JSON object."""
        self.read(path, content := io.BytesIO(), limits.FILE_BYTES)
        try:
            dict(json.loads(content.getvalue()))
        except (ValueError, TypeError):
            raise InputError(f"the archive's {path} is damaged", Mark(str(self.file)), _HINT) from None
        return content.getvalue()

    def has(self, path: str) -> bool:
        return path in self._written

    def write(self, path: str, content: bytes | Path) -> None:
        with self._lock, io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
            if path not in self._written:
                (entry := tarfile.TarInfo(path)).size = source.seek(0, io.SEEK_END)
                source.seek(0)
                self.archive.addfile(entry, source)
                self._written.add(path)


@dataclass(frozen=True)
class ArchivedRepository:
    """This is one repository's part of an archive, with the methods of a registry's."""

    layout: Layout
    name: str

    def manifest(self, reference: str) -> Manifest | None:
        entry = self.layout.entries.get(f"{self.name}:{reference}")
        if self.layout.archive.mode != "r" or not (
            digest := reference if ":" in reference else dig(entry, "digest")
        ):
            return None
        content = self.layout.document(_path(digest))
        data = json.loads(content)
        other = "application/vnd.oci.image.index.v1+json" if "manifests" in data else MANIFEST
        if (found := Manifest(content, data.get("mediaType") or other)).digest != digest:
            raise InputError(f"the archive's {_path(digest)} is damaged", Mark(str(self.layout.file)), _HINT)
        return found

    def save_blob(self, digest: str, file: Path) -> None:
        with file.open("wb") as into:
            self.layout.read(_path(digest), into)

    def has_blob(self, digest: str) -> bool:
        return self.layout.has(_path(digest))

    def put_blob(self, digest: str, content: bytes | Path) -> None:
        self.layout.write(_path(digest), content)

    def put_manifest(self, manifest: Manifest, reference: str) -> None:
        self.layout.write(_path(manifest.digest), manifest.content)
        for part in dig(manifest.data, "manifests") or ():  # they come along, and need no entry
            self.layout.entries.pop(f"{self.name}@{part['digest']}", None)
        name = f"{self.name}{'@' if ':' in reference else ':'}{reference}"
        self.layout.entries[name] = {
            "mediaType": manifest.media_type,
            "digest": manifest.digest,
            "size": len(manifest.content),
            "annotations": {_NAME: name},
        }


@contextmanager
def writing_layout(file: Path) -> Iterator[Layout]:
    """Yields an empty archive, which replaces `file` only if the block ends well."""
    draft = file.with_name(f"{file.name}.part")
    try:
        with tarfile.open(draft, "w") as archive:
            yield (layout := Layout(file, archive))
            index = {"schemaVersion": 2, "manifests": [entry for _, entry in sorted(layout.entries.items())]}
            layout.write("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
            layout.write("index.json", json.dumps(index).encode())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading_layout(file: Path) -> Iterator[Layout]:
    try:
        archive = tarfile.open(file)  # noqa: SIM115
    except tarfile.TarError:
        raise InputError("this is not an archive", Mark(str(file)), _HINT) from None
    with archive:
        layout = Layout(file, archive)
        listed = json.loads(layout.document("index.json")).get("manifests") or ()
        named = ((dig(entry, "annotations", _NAME), entry) for entry in listed if dig(entry, "digest"))
        layout.entries = {name: entry for name, entry in named if isinstance(name, str)}
        yield layout
