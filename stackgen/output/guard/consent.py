"""`--allow-removal`, and the refusal."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from stackgen.base.errors import RefusedError, count, join_names
from stackgen.model.inputs.removals import check_target
from stackgen.model.layout import STATE_FILE
from stackgen.output.guard.losses import Loss

_MOST_LINES = 200


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        check_target(pattern, "--allow-removal takes")


def describe(losses: Iterable[Loss]) -> list[str]:
    """One line for each loss, however many clusters share it."""
    clusters: dict[tuple[str, str, str], list[str]] = {}
    for loss in losses:
        clusters.setdefault((loss.addon, loss.change, loss.effect), []).append(loss.cluster)
    return [
        f"{join_names([f'{cluster}/{addon}' for cluster in names], 5)}: {change}; {effect}"
        for (addon, change, effect), names in clusters.items()
    ]


def require_consent(losses: Iterable[Loss], patterns: Sequence[str]) -> None:
    refused = [x for x in losses if not x.consented and not any(fnmatchcase(x.target, p) for p in patterns)]
    if not refused:
        return
    lines = describe(refused)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    raise RefusedError(
        "\n  ".join([f"refusing {count(len(refused), 'destructive change')}; nothing was written", *lines]),
        hint=_how_to_consent(refused),
    )


def _how_to_consent(losses: list[Loss]) -> str:
    flags = " ".join(f"--allow-removal {shlex.quote(target)}" for target in _targets(losses))
    lines = [f"if that is what you want, run again with {flags}"]
    if any(loss.consent_status.forgotten for loss in losses):
        return f"{lines[0]}\n  (allowRemoval counts only where {STATE_FILE} is intact)"
    if spent := list(dict.fromkeys(x.consent_status.spent.place for x in losses if x.consent_status.spent)):
        lines.append(f"(the entry at {join_names(spent)} is spent; with a new reason it counts again)")
    lines += ["or, for CI, commit this in stackgen.yaml, where it applies once:", "  allowRemoval:"]
    for release in sorted({loss.consent_status.release for loss in losses}):
        for target in _targets([loss for loss in losses if loss.consent_status.release == release]):
            waits = f", release: {release}" if release else ""
            lines.append(f"    - {{target: '{target}'{waits}, reason: WHY}}")
    return "\n  ".join(lines)


def _targets(losses: list[Loss]) -> list[str]:
    """The exact targets while they are few, else the shorter way to cover them."""
    exact = sorted({loss.target for loss in losses})
    if len(exact) <= 4:
        return exact
    by_addon, by_cluster = {f"*/{x.addon}" for x in losses}, {f"{x.cluster}/*" for x in losses}
    return sorted(by_addon if len(by_addon) <= len(by_cluster) else by_cluster)
