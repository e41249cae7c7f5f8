"""Copy one image, chart or artifact by digest, with every platform of it and its signatures."""

from __future__ import annotations

import hashlib
import re
import tempfile
from pathlib import Path
from typing import Protocol

from stackgen.base.errors import ExternalError
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.mirror.needs import Pull
from stackgen.model.artifact import Manifest, signature_tag


class Source(Protocol):
    def manifest(self, reference: str) -> Manifest | None: ...

    def save_blob(self, digest: str, file: Path) -> None: ...


class Target(Source, Protocol):
    def has_blob(self, digest: str) -> bool: ...

    def put_blob(self, digest: str, content: bytes | Path) -> None: ...

    def put_manifest(self, manifest: Manifest, reference: str) -> None: ...


def is_there(pull: Pull, target: Source) -> bool:
    return all(target.manifest(reference) for reference in filter(None, (pull.digest, pull.tag)))


def copy(pull: Pull, source: Source, target: Target) -> None:
    """Stores the manifest last, so whatever is found there is whole. No tag that the target has is moved."""
    manifest = _required(source, pull.digest or pull.tag)
    _copy_parts(manifest, source, target)
    # cosign 2 keeps signatures under the first tag. The second stands in for a registry's list of referrers.
    for tag in (signature_tag(manifest.digest), manifest.digest.replace(":", "-")):
        if signature := source.manifest(tag):
            _copy_parts(signature, source, target)
            target.put_manifest(signature, tag)
    target.put_manifest(manifest, pull.tag if pull.tag and not target.manifest(pull.tag) else manifest.digest)


def _copy_parts(manifest: Manifest, source: Source, target: Target) -> None:
    data = manifest.data
    for digest in map(_digest, maps(dig(data, "manifests"))):
        _copy_parts(child := _required(source, digest), source, target)
        target.put_manifest(child, digest)
    for part in maps([dig(data, "config"), *maps(dig(data, "layers"))]):
        if not part.get("urls") and not target.has_blob(
            digest := _digest(part)
        ):  # others host what has `urls`
            with tempfile.TemporaryDirectory() as folder:
                source.save_blob(digest, file := Path(folder, "blob"))
                with file.open("rb") as content:
                    if f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}" != digest:
                        raise ExternalError(
                            f"its blob {digest} has other content", hint="don't trust that copy"
                        )
                target.put_blob(digest, file)


def _digest(descriptor: object) -> str:
    if not re.fullmatch("sha256:[0-9a-f]{64}", digest := str(dig(descriptor, "digest"))):
        raise ExternalError(f"its manifest names the bad digest '{digest}'", hint="check the image")
    return digest


def _required(source: Source, reference: str) -> Manifest:
    if not (manifest := source.manifest(reference)):
        raise ExternalError(f"its origin has no {reference}", hint="check the name and the tag")
    return manifest
