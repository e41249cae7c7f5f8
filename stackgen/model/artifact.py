"""OCI artifacts as Flux reads them. The same files always give the same bytes."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from typing import Any, NamedTuple

from stackgen.model.files import FileTree

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_FLUX = "application/vnd.cncf.flux.config.v1+json", "application/vnd.cncf.flux.content.v1.tar+gzip"
_HELM = "application/vnd.cncf.helm.config.v1+json", "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


class Manifest(NamedTuple):
    """This is an image's or an artifact's manifest, or an index of others."""

    content: bytes
    media_type: str = MANIFEST

    @property
    def digest(self) -> str:
        return blob_digest(self.content)

    @property
    def data(self) -> Any:
        return json.loads(self.content)


class Artifact(NamedTuple):
    manifest: Manifest
    blobs: tuple[bytes, ...]


def signature_tag(digest: str) -> str:
    """Returns the tag under which cosign keeps the signatures of a manifest."""
    return f"{digest.replace(':', '-')}.sig"


def blob_digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def output_artifact(files: FileTree, annotations: Mapping[str, str]) -> Artifact:
    """Packs files as `flux push artifact` does."""
    return _artifact(_FLUX, b"{}", files, annotations)


def chart_artifact(name: str, version: str, files: FileTree) -> Artifact:
    """Packs a chart's files as `helm push` does."""
    config = json.dumps({"apiVersion": "v2", "name": name, "version": version}).encode()
    return _artifact(_HELM, config, {f"{name}/{path}": content for path, content in files.items()}, {})


def _artifact(types: tuple[str, str], config: bytes, files: FileTree, notes: Mapping[str, str]) -> Artifact:
    blobs = config, _archive(files)
    first, layer = (
        {"mediaType": kind, "digest": blob_digest(blob), "size": len(blob)}
        for kind, blob in zip(types, blobs, strict=True)
    )
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": first, "layers": [layer]}
    manifest |= {"annotations": dict(notes)} if notes else {}
    return Artifact(Manifest(json.dumps(manifest).encode()), blobs)


def _archive(files: FileTree) -> bytes:
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path, content in sorted(files.items()):
            (entry := tarfile.TarInfo(path)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), 6, mtime=0)
