"""The files that `stackgen adopt` keeps in the old repository, and that repository as it is without them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping

from stackgen.base.tree import dig
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.deep.content.contents import texts
from stackgen.features.importers.flux.cut import without_entries
from stackgen.features.importers.flux.notes import documents
from stackgen.features.importers.flux.text import as_manifest

HEADING = b"# Written by `stackgen adopt`, which removes it once it is no longer needed.\n"
_PATCHES = re.compile(r"stackgen-adopt-[\w.-]+\.yaml")


def patch_file(cluster: str) -> str:
    """Returns the name of the file, beside a kustomization, with the patches that hand a cluster over."""
    return f"stackgen-adopt-{cluster}.yaml"


def without_patches(kustomization: bytes, name: str | None = None) -> bytes:
    """Returns a kustomization that no longer lists this patch file, or by default any of them."""
    for document in documents(kustomization)[:1]:
        listed = enumerate(texts(dig(document.data, "transformers")))
        ours = {
            ("transformers", i) for i, entry in listed if _PATCHES.fullmatch(entry) and name in (None, entry)
        }
        if ours:
            above = HEADING if kustomization.startswith(HEADING) else b""
            return above + as_manifest(without_entries(document, ours)).encode().removeprefix(above)
    return kustomization


class BeforeHandover(Mapping[str, bytes]):
    """A repository without what `adopt` has added, so that it can still be compared with the fleet."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        ours = {path for path in files if _PATCHES.fullmatch(posixpath.basename(path))}
        beside = {posixpath.join(posixpath.dirname(path), name) for path in ours for name in NAMES}
        self._edited = {path for path in beside if path in files}
        self._hidden = ours | {path for path in self._edited if files[path].startswith(HEADING)}

    def __getitem__(self, path: str) -> bytes:
        return without_patches(self.files[path]) if path in self._edited else self.files[path]

    def __contains__(self, path: object) -> bool:
        return path in self.files and path not in self._hidden

    def __iter__(self) -> Iterator[str]:
        return (path for path in self.files if path not in self._hidden)

    def __len__(self) -> int:
        return len(self.files) - len(self._hidden)
