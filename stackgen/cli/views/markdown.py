"""A plan as a pull request comment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from stackgen.base.errors import count
from stackgen.cli.views.plan import (
    ahead_title,
    change_sections,
    headline,
    inside_sections,
    notice_text,
    summary,
    together,
)
from stackgen.features.ci.comment import MARKER
from stackgen.output.diff.changes import FleetPlan

_BUDGET = 60_000  # bytes; GitHub takes 65,536 characters
_LONGEST_TEXT = 500
_OBJECT_LINES = (1000, 120, 40, 10)  # for each group of objects, as far as they fit


def _one_line(text: str) -> str:
    return re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029]", lambda found: ascii(found[0])[1:-1], text)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """In a code span nothing is markup, a link, a mention or a command."""
    text = _one_line(text[:_LONGEST_TEXT])
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _blocks(plan: FleetPlan, *, details: int) -> Iterator[str]:
    yield from _sections(plan, details=details)
    if plan.ahead and plan.ahead.changed:
        yield f"\n### {ahead_title(plan, code)}\n"
        yield from _sections(plan.ahead, details=details)


def _sections(plan: FleetPlan, *, details: int) -> Iterator[str]:
    for title, notices in (("⚠️ Destructive", [*together(plan.destructive)]), ("Look twice", plan.flags)):
        for number, notice in enumerate(notices):
            first, second = notice_text(notice, code)
            yield ("" if number else f"\n#### {title}\n\n") + f"- **{first}**: {second}\n"
    for title, first, lines in inside_sections(plan, code):
        listed = "".join(f"  - {line}\n" for line in lines)
        yield (f"\n#### {title}\n\n" if title else "") + f"- **{first}**\n{listed}"
    for title, groups, lines_of in change_sections(plan):
        for number, group in enumerate(groups):
            block = ("" if number else f"\n#### {title}\n") + f"\n**{headline(group, code)}**\n"
            shown = islice(lines_of(group), 0 if not details else None if groups is plan.groups else details)
            body = "\n".join(_one_line(line[: 2 * _LONGEST_TEXT]) for line in shown)
            body += "\n  …" if groups is plan.objects and body.count("\n") + 1 == details else ""
            yield f"{block}\n{_fence(body, 3)}diff\n{body}\n{_fence(body, 3)}\n" if body else block


def plan_markdown(plan: FleetPlan) -> str:
    """If it doesn't fit, the objects are cut short, then the fields go, and then the least urgent entries."""
    head = f"{MARKER}\n### stackgen plan\n\n{summary(plan)} Digest: `{plan.digest}`\n"
    head = head if plan.digest else f"### stackgen diff\n\n{summary(plan)}\n"
    for details in _OBJECT_LINES:
        if len((whole := "".join(_blocks(plan, details=details))).encode()) <= _BUDGET:
            return head + whole
    blocks, kept, size = list(_blocks(plan, details=0)), [], 0
    for block in blocks:
        if (size := size + len(block.encode())) > _BUDGET:
            break
        kept.append(block)
    dropped = f" and {count(len(blocks) - len(kept), 'more item')}" if len(kept) < len(blocks) else ""
    later = [*together(plan.ahead.destructive)] if plan.ahead else []
    before_later = len([*_sections(plan, details=0)]) + 1
    if len(kept) < (before_later + len(later) if later else len([*together(plan.destructive)])):
        dropped += ", **some of them destructive**,"
    return (
        f"{head}{''.join(kept)}\nThe fields{dropped} don't fit here. Run `stackgen plan` to see everything.\n"
    )
