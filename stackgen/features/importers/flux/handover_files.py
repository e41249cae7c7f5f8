"""The files that `stackgen adopt` keeps in the old repository, and that repository as it is without them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.contents import texts
from stackgen.features.importers.flux.cut import without_entries
from stackgen.features.importers.flux.notes import documents, with_notes
from stackgen.features.importers.flux.text import as_manifest

HEADING = b"# Written by `stackgen adopt`, which removes it once it is no longer needed.\n"
_PATCHES = re.compile(r"stackgen-adopt-[\w.-]+\.yaml")
_ADDED = re.compile(rf"\ntransformers:\r?\n  - {_PATCHES.pattern}\r?(?=\n?\Z)".encode())


def patch_file(cluster: str) -> str:
    """Returns the name of the file, beside a kustomization, with the patches that hand a cluster over."""
    return f"stackgen-adopt-{cluster}.yaml"


def with_patches(kustomization: bytes, name: str) -> bytes:
    """Returns a kustomization that lists this patch file last. If it can, it only adds two lines."""
    document = documents(kustomization)[0]
    listed = [*texts(document.data.get("transformers")), name]
    longer = kustomization.removesuffix(b"\n") + f"\ntransformers:\n  - {name}".encode()
    longer += b"\n" * kustomization.endswith(b"\n")
    if len(listed) == 1 and [x.data for x in documents(longer)] == [
        {**document.data, "transformers": listed}
    ]:
        return longer
    return as_manifest({**with_notes(document.data, [document]), "transformers": listed}).encode()


def without_patches(kustomization: bytes) -> bytes:
    """Returns a kustomization that lists no patch file."""
    if (shorter := _ADDED.sub(b"", kustomization)) != kustomization:
        return shorter
    for document in documents(kustomization)[:1]:
        listed = enumerate(texts(dig(document.data, "transformers")))
        if ours := {("transformers", i) for i, entry in listed if _PATCHES.fullmatch(entry)}:
            return as_manifest(without_entries(document, ours)).encode()
    return kustomization


class BeforeHandover(Mapping[str, bytes]):
    """A repository without what `adopt` has added, so that it can still be compared with the fleet."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        ours = {path for path in files if _PATCHES.fullmatch(posixpath.basename(path))}
        beside = {posixpath.join(posixpath.dirname(path), name) for path in ours for name in NAMES}
        self._edited = {path for path in beside if path in files}
        self._hidden = ours | {path for path in self._edited if files[path].startswith(HEADING.strip())}

    def __getitem__(self, path: str) -> bytes:
        if path in self._hidden:
            raise KeyError(path)
        return without_patches(self.files[path]) if path in self._edited else self.files[path]

    def __contains__(self, path: object) -> bool:
        return path in self.files and path not in self._hidden

    def __iter__(self) -> Iterator[str]:
        return (path for path in self.files if path not in self._hidden)

    def __len__(self) -> int:
        return len(self.files) - len(self._hidden)
