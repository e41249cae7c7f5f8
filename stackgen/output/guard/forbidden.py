"""The changes that no consent can cover."""

from __future__ import annotations

from collections.abc import Iterable

from stackgen.base.errors import Problem, RefusedError
from stackgen.output.guard.consent import describe
from stackgen.output.guard.losses import Loss


def refuse_forbidden(losses: Iterable[Loss]) -> None:
    by_remedy: dict[str, list[Loss]] = {}
    for loss in losses:
        if loss.remedy:
            by_remedy.setdefault(loss.remedy, []).append(loss)
    if by_remedy:
        error = RefusedError("")
        error.problems = [
            Problem(
                "\n  ".join(["refusing this change; nothing was written", *describe(found)]), None, remedy
            )
            for remedy, found in by_remedy.items()
        ]
        raise error
