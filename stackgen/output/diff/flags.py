"""Version changes that deserve a second look."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.versions import parse_version
from stackgen.output.diff.changes import Flag


def version_flags(old: str | None, new: str | None, *, patched: bool) -> Iterator[Flag]:
    if old == new:
        return
    before, after = (parse_version(text) if text and "." in text else None for text in (old, new))
    if before and after and after.order < before.order:
        yield Flag("downgrade", f"downgrade, {old} → {new}")
    elif before and after and after.numbers[0] > before.numbers[0]:
        yield Flag("major", f"major version jump, {old} → {new}")
    if patched:
        yield Flag(
            "patches", f"it has patches, and its version changes ({old} → {new}); check that they still apply"
        )
