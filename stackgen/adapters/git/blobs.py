"""Files at commits that clusters name, which this clone may not have. Nothing is fetched."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from stackgen.adapters.git.checkout import Checkout

_COMMIT = re.compile(r"(?:^|@)sha(?:1|256):([0-9a-f]{40}|[0-9a-f]{64})\Z")


def commit_in(revision: str) -> str | None:
    """Return the commit in one of Flux's revisions, such as `main@sha1:…`."""
    return found[1] if (found := _COMMIT.search(revision)) else None


def blob_ids(checkout: Checkout, names: Iterable[str]) -> dict[str, str]:
    """Return the ids of the files among `names` (`COMMIT:path`) that the clone has, from one process."""
    if not (names := list(dict.fromkeys(names))):
        return {}
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    answer = checkout.attempt("cat-file", "--batch-check", stdin=asked, env={"GIT_NO_LAZY_FETCH": "1"})
    lines = (line.split() for line in os.fsdecode(answer.output).splitlines())
    return {name: words[0] for name, words in zip(names, lines, strict=False) if words[-2:-1] == ["blob"]}


def read_files(checkout: Checkout, names: Iterable[str]) -> dict[str, bytes]:
    """Return the content of the files among `names` that the clone has."""
    ids = blob_ids(checkout, names)
    blobs = checkout.read_blobs(set(ids.values()))
    return {name: blobs[blob] for name, blob in ids.items()}
