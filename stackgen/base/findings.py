"""Problems as people read them: one message, however many clusters share it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stackgen.base.errors import Mark, Problem, mark_json, redact

_MOST_VARIANTS = 3
_LONGEST_MESSAGE = 8000


@dataclass(kw_only=True)
class Finding:
    """One message, with the clusters and addons that share it."""

    message: str
    mark: Mark | None
    hint: str
    warning: bool
    clusters: list[str]
    addons: list[str]
    variants: int = 0  # other messages from the same line, that differ by cluster

    @property
    def severity(self) -> str:
        return "warning" if self.warning else "error"

    def to_json(self) -> dict[str, Any]:
        place = mark_json(self.mark)
        text = {"message": redact(self.message), "hint": redact(self.hint)}
        return {"severity": self.severity, **text, **place, "clusters": self.clusters, "addons": self.addons}


def group_problems(problems: Iterable[Problem]) -> list[Finding]:
    """Merges the problems that clusters share, and sorts them: errors first, then by file and line."""
    by_line: dict[tuple[Any, ...], dict[str, list[Problem]]] = {}
    for problem in problems:
        key = problem.warning, problem.mark or Mark(""), problem.hint
        by_line.setdefault(key, {}).setdefault(problem.message, []).append(problem)
    findings = []
    for _, by_message in sorted(by_line.items()):
        everywhere = [problem for shared in by_message.values() for problem in shared]
        if len(by_message) > _MOST_VARIANTS and len({problem.cluster for problem in everywhere}) >= len(
            by_message
        ):
            findings.append(_finding(everywhere, len(by_message) - 1))
        else:
            findings += map(_finding, by_message.values())
    return findings


def _finding(shared: list[Problem], variants: int = 0) -> Finding:
    first = shared[0]
    clusters, addons = sorted({p.cluster for p in shared} - {""}), sorted({p.addon for p in shared} - {""})
    message, hint = _shortened(first.message), _shortened(first.hint)
    return Finding(
        message=message,
        mark=first.mark,
        hint=hint,
        warning=first.warning,
        clusters=clusters,
        addons=addons,
        variants=variants,
    )


def _shortened(text: str) -> str:
    """Cuts the middle out of a very long message, which may quote a value of any size.

    Credentials are hidden first, because a URL that is cut in two could no longer be redacted.
    """
    if len(text) <= _LONGEST_MESSAGE:
        return text
    text = redact(text)
    return f"{text[: _LONGEST_MESSAGE // 2]} … {text[-200:]}"
