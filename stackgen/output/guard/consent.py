"""`--allow-removal`, and the refusal."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from stackgen.base.errors import ExternalError, InputError, Problem, RefusedError, count, join_names
from stackgen.model.inputs.removals import check_target
from stackgen.model.layout import STATE_FILE
from stackgen.model.loss import Change, Loss
from stackgen.output.guard.wording import advice, describe, remedy

_MOST_LINES = 200
_UNSEEN = {Change.BASE_UNFETCHED: ExternalError, Change.BASE_UNBUILT: InputError}


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        check_target(pattern, "--allow-removal takes")


def refuse_impossible(losses: Iterable[Loss]) -> None:
    """Raise for the losses that no consent can cover, and say what to do instead."""
    by_remedy: dict[str, list[Loss]] = {}
    for loss in losses:
        if loss.consent.state == "impossible":
            by_remedy.setdefault(remedy(loss), []).append(loss)
    if by_remedy:
        error = RefusedError("")
        error.problems = [
            Problem("\n  ".join(["refusing this change; nothing was written", *describe(found)]), None, hint)
            for hint, found in by_remedy.items()
        ]
        raise error


def require_consent(losses: Iterable[Loss], patterns: Sequence[str], *, in_a_commit: bool = True) -> None:
    """Raise for the losses that need consent and match none of the `--allow-removal` patterns.

    Where the earlier content could not be fetched or built, the error is that of such a failure.
    Without `in_a_commit`, only the flag gives consent, and the hint says no more.
    """
    needing = (loss for loss in losses if loss.consent.state == "needed")
    refused = [loss for loss in needing if not any(fnmatchcase(loss.target, each) for each in patterns)]
    if not refused:
        return
    lines = describe(refused)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    causes = {loss.cause.change for loss in refused}
    raise next((error for change, error in _UNSEEN.items() if change in causes), RefusedError)(
        "\n  ".join([f"refusing {count(len(refused), 'destructive change')}; nothing was written", *lines]),
        hint="\n  ".join([*_advice(refused), _how_to_consent(refused, in_a_commit)]),
    )


def _advice(losses: list[Loss]) -> list[str]:
    """Return the ways round the losses. If there are several, each names what it is for."""
    subjects: dict[str, dict[str, None]] = {}
    for loss in losses:
        subjects.setdefault(advice(loss), {})[loss.cause.subject] = None
    named = len(subjects) > 1
    return [f"{join_names([*each])}: {text}" if named else text for text, each in subjects.items() if text]


def _how_to_consent(losses: list[Loss], in_a_commit: bool) -> str:
    flags = " ".join(f"--allow-removal {shlex.quote(target)}" for target in _targets(losses))
    lines = [f"if that is what you want, run again with {flags}"]
    if not in_a_commit:
        return lines[0]
    if any(loss.consent.forgotten for loss in losses):
        return f"{lines[0]}\n  (allowRemoval counts only where {STATE_FILE} is intact)"
    if spent := list(dict.fromkeys(x.consent.spent.place for x in losses if x.consent.spent)):
        lines.append(f"(the entry at {join_names(spent)} is spent; with a new reason it counts again)")
    lines += ["or, for CI, commit this in stackgen.yaml, where it applies once:", "  allowRemoval:"]
    for release in sorted({loss.consent.release for loss in losses}):
        for target in _targets([loss for loss in losses if loss.consent.release == release]):
            waits = f", release: {release}" if release else ""
            lines.append(f"    - {{target: '{target}'{waits}, reason: WHY}}")
    return "\n  ".join(lines)


def _targets(losses: list[Loss]) -> list[str]:
    """Return the exact targets while they are few, and else the shortest list of globs for them."""
    exact = sorted({loss.target for loss in losses})
    if len(exact) <= 4:
        return exact
    by_addon, by_cluster = {f"*/{x.addon}" for x in losses}, {f"{x.cluster}/*" for x in losses}
    return sorted(by_addon if len(by_addon) <= len(by_cluster) else by_cluster)
