"""`--allow-removal`, and the refusal."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from stackgen.errors import InputError, RefusedError, count, some
from stackgen.guard.losses import Loss

_MOST_LINES = 200


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        if pattern.count("/") != 1 or not all(pattern.split("/")):
            hint = f"for a whole cluster write '{pattern.split('/')[0] or 'CLUSTER'}/*'"
            raise InputError(f"--allow-removal takes CLUSTER/ADDON, not '{pattern}'", hint=hint)


def describe(losses: Iterable[Loss]) -> list[str]:
    """One line for each loss, however many clusters share it."""
    clusters: dict[tuple[str, str, str], list[str]] = {}
    for loss in losses:
        clusters.setdefault((loss.addon, loss.change, loss.effect), []).append(loss.cluster)
    return [
        f"{some([f'{cluster}/{addon}' for cluster in names], 5)}: {change}; {effect}"
        for (addon, change, effect), names in clusters.items()
    ]


def require_consent(losses: Iterable[Loss], patterns: Sequence[str]) -> None:
    refused = [x for x in losses if not x.consented and not any(fnmatchcase(x.target, p) for p in patterns)]
    if not refused:
        return
    lines = describe(refused)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    flags = " ".join(f"--allow-removal {shlex.quote(target)}" for target in _targets(refused))
    raise RefusedError(
        "\n  ".join([f"refusing {count(len(refused), 'destructive change')}; nothing was written", *lines]),
        hint=f"if that is what you want, run again with {flags}",
    )


def _targets(losses: list[Loss]) -> list[str]:
    """The exact targets while they are few, else the shorter way to cover them."""
    exact = sorted({loss.target for loss in losses})
    if len(exact) <= 4:
        return exact
    by_addon, by_cluster = {f"*/{x.addon}" for x in losses}, {f"{x.cluster}/*" for x in losses}
    return sorted(by_addon if len(by_addon) <= len(by_cluster) else by_cluster)
