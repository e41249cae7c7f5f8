"""A three-way merge of one text, which needs no checkout."""

from __future__ import annotations

import tempfile
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout, failure

_MOST_CONFLICTS = 127  # git exits with their number


def merge_text(ours: str, base: str, theirs: str, labels: tuple[str, str, str]) -> tuple[str, bool]:
    """Returns the merged text, and whether it has conflicts, which are marked with the `labels`."""
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in sides.items():
            Path(folder, name).write_bytes(text.encode())
        arguments = (
            "merge-file",
            "--stdout",
            "--diff3",
            *(x for label in labels for x in ("-L", label)),
            *sides,
        )
        result = Checkout(Path(folder)).attempt(*arguments)
    if result.status > _MOST_CONFLICTS:
        raise failure(arguments, result)
    return result.output.decode(), bool(result.status)
