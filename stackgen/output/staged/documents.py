"""The YAML documents in a cluster's own files, cut apart without parsing them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from stackgen.model import layout
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import read_all

_KIND = re.compile(rb"^kind: (\w+)", re.M)
_METADATA = re.compile(rb"^metadata:\n((?:  .*\n)+)", re.M)
_FIELD = re.compile(rb"^  (name|namespace): ['\"]?([\w.-]+)", re.M)
_HEADER = layout.HEADER.encode()


class Name(NamedTuple):
    kind: str
    name: str  # `namespace/name`, or a Namespace's name


Documents = dict[Name, bytes]


def split_documents(content: bytes) -> Documents:
    """Returns the documents of a file that stackgen wrote, in their order."""
    *first, last = content.removeprefix(_HEADER).split(b"\n---\n")
    return {_name(text): text for text in (*(each + b"\n" for each in first), last) if text}


@lru_cache(maxsize=256)  # two commits have most of a cluster's documents in common
def _name(text: bytes) -> Name:
    kind, metadata = _KIND.search(text), _METADATA.search(text)
    fields = dict(_FIELD.findall(metadata[1])) if metadata else {}
    name = b"/".join(fields[key] for key in (b"namespace", b"name") if key in fields)
    return Name(kind[1].decode() if kind else "", name.decode())


def waiting_for_termination(kustomization: bytes, digest: str) -> bytes:
    """Returns a Kustomization that, once deleted, stays until its objects are gone.

    It gets another `digest`, by which a verdict shows that the cluster has it.
    """
    data = read_all(kustomization.decode(), layout.ADDONS_FILE)[0]
    common = data["spec"]["commonMetadata"]
    common = {**common, "annotations": {**common["annotations"], layout.DIGEST: digest}}
    spec = {**data["spec"], "commonMetadata": common, "deletionPolicy": "WaitForTermination"}
    return emit({**data, "spec": spec}).encode()
