"""A test's rendered objects as text, and how that differs from the saved text."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from stackgen.base.errors import Mark, Problem
from stackgen.compiler.load.stack_tests import StackTest
from stackgen.compiler.pipeline import Compiled
from stackgen.features.stack_tests.expectations import rendered_addons
from stackgen.yamlio.emit import emit_all

_MOST_LINES = 40


def snapshot_of(clusters: Sequence[Compiled]) -> str:
    """Returns each addon's source, release and manifests. Digests, which say nothing more, are left out."""
    parts = ["# Written by `stackgen test --update`.\n"]
    for name, (plan, rendered) in sorted(rendered_addons(clusters).items()):
        waits = f", after {', '.join(sorted(plan.waits_for))}" if plan.waits_for else ""
        objects = emit_all(each.data for each in rendered.applied).removeprefix("---\n")
        parts.append(f"---\n# addon {name}{waits}\n{objects}")
    return "".join(parts)


def compare_snapshot(test: StackTest, saved: str | None, now: str) -> Problem | None:
    """Returns how the objects differ from the snapshot, placed at the first line that differs."""
    assert test.snapshot
    update = f"run `stackgen test {test.stack} --update`"
    if saved is None:
        return Problem(f"there is no snapshot {test.snapshot}", test.mark, update)
    old, new = saved.rstrip("\n").split("\n"), now.rstrip("\n").split("\n")
    if old == new:
        return None
    line = next((n for n, (a, b) in enumerate(zip(old, new, strict=False), 1) if a != b), len(old))
    lines = [*difflib.unified_diff(old, new, lineterm="", n=2)][2:]
    shown = lines[:_MOST_LINES] + ["…"] * (len(lines) > _MOST_LINES)
    message = "\n    ".join(["the objects differ from the snapshot:", *shown])
    return Problem(message, Mark(test.snapshot, min(line, len(new) + 1)), f"if that is meant, {update}")
