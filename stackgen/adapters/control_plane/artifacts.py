"""A read-only OCI registry on loopback, from which Flux pulls everything in a rehearsal."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import tarfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from stackgen.adapters.control_plane.process import LOOPBACK
from stackgen.adapters.http_server import TEXT, Answer, Server

LAYER = "application/vnd.cncf.flux.content.v1.tar+gzip"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class Artifacts:
    def __init__(self) -> None:
        self.url = ""
        self._blobs: dict[str, bytes] = {}

    @contextmanager
    def serving(self) -> Iterator[Artifacts]:
        with Server(LOOPBACK, 0, self._answer) as server:
            self.url = f"oci://{LOOPBACK}:{server.server_address[1]}/rehearsal"
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def add(self, files: Mapping[str, bytes]) -> str:
        """Offers some files as an artifact of one layer, and returns its digest."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path in sorted(files):
                (entry := tarfile.TarInfo(path)).size = len(files[path])
                archive.addfile(entry, io.BytesIO(files[path]))
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "config": self._blob("application/vnd.cncf.flux.config.v1+json", b"{}"),
            "layers": [self._blob(LAYER, gzip.compress(packed.getvalue(), 1, mtime=0))],
        }
        return str(self._blob(_MANIFEST, json.dumps(manifest).encode())["digest"])

    def _blob(self, media_type: str, content: bytes) -> dict[str, object]:
        self._blobs[digest := f"sha256:{hashlib.sha256(content).hexdigest()}"] = content
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def _answer(self, path: str) -> Answer:
        if content := self._blobs.get(path.rpartition("/")[2]):
            return 200, _MANIFEST if "/manifests/" in path else "application/octet-stream", content
        return 200 if path == "/v2/" else 404, TEXT, b""
