"""A plan as text and as JSON."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice, pairwise
from typing import Any

from stackgen.base.errors import RefusedError, count, join_names, mark_json
from stackgen.output.diff.changes import OPAQUE, ChangeGroup, FieldChange, FleetPlan, Notice, Where
from stackgen.output.guard.wording import MANY

Quote = Callable[[str], str]
"""Marks text that came from users."""

Lines = Callable[[ChangeGroup], Iterator[str]]

_MOST_FIELDS = 30
_MOST_OBJECT_FIELDS = 120
_MOST_IN_ONE_OBJECT = 10
_MOST_DIFF_LINES = 12
_LONGEST_VALUE = 100
_BY_ENTRY = "to consent, add `allowRemoval: [{target: 'CLUSTER/ADDON', reason: WHY}]` to stackgen.yaml"
_BY_FLAG = "to consent, give `render` --allow-removal; allowRemoval needs an intact state file"
_INSIDE = {
    "privilege": "Pods that gain privilege",
    "rbac": "RBAC permissions gained",
    "permissions": "Cloud permissions",
    "crd": "Unsafe CRD changes",
    "immutable": "Immutable fields",
    "unchecked": "Not compared",
    "restart": "Workloads that restart",
    "image": "Images",
}


def where_text(where: Where, quote: Quote = str) -> str:
    names = where.clusters
    if where.selector == "all":
        return f"all {len(names)} clusters"
    if where.selector:
        return f"{len(names)} clusters ({quote(where.selector)})"
    return (
        quote(join_names(names)) if len(names) <= 3 else f"{len(names)} clusters ({quote(join_names(names))})"
    )


def notice_text(notice: Notice, quote: Quote = str) -> tuple[str, str]:
    given, spent = notice.consent.entry, notice.consent.spent
    note = ""
    if notice.remedy:
        note = f" (no consent covers this: {quote(notice.remedy)})"
    elif given:
        note = f" (allowed by {quote(given.place)}: {quote(given.reason)})"
    elif notice.needs_consent and notice.kind == "waves":
        note = f" (needs {quote('--skip-waves')})"
    elif notice.needs_consent and notice.consent.forgotten:
        note = f" (needs {quote('--allow-removal')})"
    elif notice.needs_consent:
        stale = f"; the entry at {quote(spent.place)} is spent" if spent else ""
        note = f" (needs {quote('--allow-removal')} or {quote('allowRemoval')}{stale})"
    note += f"; {quote(notice.advice.replace('`', ''))}" if notice.advice else ""
    return notice.summary.replace("{where}", where_text(notice.where, quote)), quote(notice.detail) + note


def together(notices: Sequence[Notice]) -> Iterator[Notice]:
    """Yields the notices, with one for many that differ only in their addon, as when a cluster leaves."""
    alike: dict[tuple[object, ...], list[Notice]] = {}
    for each in notices:
        wording = re.sub(rf"(?<= ){re.escape(each.addon)}(?= )", "{addons}", each.summary, count=1)
        key = wording, notice_text(each)[1], *each.where.clusters
        alike.setdefault(key if "{addons}" in wording else (id(each),), []).append(each)
    for (shared, *_), listed in alike.items():
        addons = join_names([each.addon for each in listed], len(listed))
        merged = replace(listed[0], summary=str(shared).replace("{addons}", addons))
        yield from listed if len(listed) < MANY else [merged]


def refusal(plan: FleetPlan) -> RefusedError:
    """Returns the error for a refused change, which says what would get it through."""
    later = plan.ahead.destructive if plan.ahead else []
    hints = [notice.remedy for notice in (*plan.destructive, *plan.flags, *later) if notice.remedy]
    for notice in (*plan.destructive, *later):
        if notice.consent.state == "needed":
            waits = f", release: {notice.consent.release}" if notice.consent.release else ""
            hints.append(
                _BY_FLAG if notice.consent.forgotten else _BY_ENTRY.replace(", reason", f"{waits}, reason")
            )
    now = any(notice.needs_consent or notice.remedy for notice in (*plan.destructive, *plan.flags))
    who = "`render`" if now else "`rollout step`"
    return RefusedError(f"{who} would refuse this change", hint="\n  ".join(dict.fromkeys(hints)))


def inside_sections(plan: FleetPlan, quote: Quote = str) -> Iterator[tuple[str, str, list[str]]]:
    """A title, which is empty after a section's first entry; an addon and its clusters; and the findings."""
    for kind, notices in groupby(plan.inside or (), lambda notice: notice.kind):
        title = _INSIDE[kind]
        for _, alike in groupby(notices, lambda notice: (notice.addon, notice.where.clusters)):
            listed = list(alike)
            lines = [quote(notice.detail) for notice in listed[:_MOST_FIELDS]]
            if len(listed) > len(lines):
                lines.append(f"and {len(listed) - len(lines)} more; -o json has them all")
            yield title, notice_text(listed[0], quote)[0], lines
            title = ""


def headline(group: ChangeGroup, quote: Quote = str) -> str:
    change = group.change
    old, new = (quote(version) if version else "" for version in (change.old_version, change.new_version))
    if not change.addon:
        what = {
            "add": "moves, and is new in this place" if change.moves else "new in the fleet",
            "remove": "moves, and leaves its old place" if change.moves else "gone from the fleet",
            "change": "the cluster's own files",
        }[change.action]
    elif change.action != "change":
        what = f"{change.action} {change.addon} {new or old}".strip()
    else:
        what = f"{change.addon} {old or 'none'} → {new or 'none'}" if old != new else change.addon
    if group.is_staged:
        what += f" (first in wave {group.first_wave})" if group.first_wave else " (at once, in no wave)"
    return f"{where_text(group.where, quote)}: {what}{'  ← unlike the others' if group.odd else ''}"


def object_lines(group: ChangeGroup) -> Iterator[str]:
    """Is like `field_lines`, for a chart's many objects, of which none may crowd out the others."""
    yield from field_lines(group, _MOST_OBJECT_FIELDS, _MOST_IN_ONE_OBJECT)
    if group.change.folded:
        yield f"  not shown: {', '.join(group.change.folded)}"


def field_lines(group: ChangeGroup, most: int = _MOST_FIELDS, in_one: int = _MOST_FIELDS) -> Iterator[str]:
    """Each starts with `+`, `-`, `~` or a space. It shows `most` fields, and `in_one` object that many."""
    subject, runs = None, groupby(enumerate(group.change.fields), lambda entry: entry[1].subject)
    chosen = [entry for _, run in runs for entry in islice(run, in_one)][:most]
    for index, change in chosen:
        note = f"  (differs by cluster; this is {group.where.clusters[0]})" if index in group.varying else ""
        sign = "+" if change.old is None else "-" if change.new is None else "~"
        if not change.field:
            listed = change.new or change.old
            yield f"{sign} {change.subject}" + (
                f": {_short(listed or 'none', 600)}{note}" if listed != "{}" else ""
            )
        elif (change.old, change.new) == OPAQUE:
            yield f"~ {change.subject}"
        else:
            if change.subject != subject:
                yield f"  {change.subject}"
            first, *rest = _values(change)
            yield f"{sign}   {change.field}:{first}{note}"
            yield from rest
        subject = change.subject
    if left := len(group.change.fields) - len(chosen):
        yield f"  and {count(left, 'more field')}; -o json has them all"
    if group.untouched:
        yield f"! not on {join_names(group.untouched, 5)}, where it stays as it is"


def _values(change: FieldChange) -> list[str]:
    given = [text for text in (change.old, change.new) if text is not None]
    if len(given) == 1 or max(map(len, given)) <= _LONGEST_VALUE:
        return [" " + " → ".join(_short(text) for text in given)]
    old, new = (_as_lines(json.loads(text)) for text in given)
    if len(old) == len(new) == 1:
        return [" " + " → ".join(_from_difference(given))]
    diff = [line for line in list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:] if line[0] != "@"]
    texts = [line[1:] for line in diff[:_MOST_DIFF_LINES]]
    shown = [*map(_short, texts)]
    for at, (one, other) in enumerate(pairwise(diff[:_MOST_DIFF_LINES])):
        if one[0] + other[0] == "-+" and max(len(one), len(other)) > _LONGEST_VALUE + 1:
            shown[at : at + 2] = _from_difference(texts[at : at + 2])
    lines = [f"{line[0]}       {text}" for line, text in zip(diff, shown, strict=False)]
    return [
        "",
        *lines,
        *([f"        and {len(diff) - len(lines)} more lines"] if len(diff) > len(lines) else []),
    ]


def _from_difference(texts: list[str]) -> list[str]:
    """Shortens two long texts to the part where they start to differ."""
    start = max(0, next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0) - 20)
    return [("…" if start else "") + _short(text[start:]) for text in texts]


def _as_lines(value: Any) -> list[str]:
    if isinstance(value, list):
        return [json.dumps(item, ensure_ascii=False) for item in value]
    return value.splitlines() if isinstance(value, str) else [json.dumps(value, ensure_ascii=False)]


def _short(text: str, longest: int = _LONGEST_VALUE) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def change_sections(plan: FleetPlan) -> list[tuple[str, list[ChangeGroup], Lines]]:
    """Returns the title of each list of changes that has some, with the function that writes their lines."""
    sections: list[tuple[str, list[ChangeGroup], Lines]]
    sections = [("Changes", plan.groups, field_lines), ("Objects", plan.objects, object_lines)]
    return [section for section in sections if section[1]]


def summary(plan: FleetPlan) -> str:
    clusters = count(plan.total, "cluster")
    if not plan.ahead or not plan.ahead.changed:
        return (
            f"{len(plan.changed)} of {clusters} would change."
            if plan.changed
            else f"No changes in {clusters}."
        )
    return f"{len(plan.changed)} of {clusters} would change now, and {len(plan.ahead.changed)} in rollouts."


def ahead_title(plan: FleetPlan, quote: Quote = str) -> str:
    return f"Once the rollouts have finished: {quote(', '.join(plan.rollouts))}"


def plan_lines(plan: FleetPlan) -> Iterator[tuple[str, str]]:
    """Yields each line with its role: heading, danger, warning, or the first character of a field's line."""
    yield from _sections(plan)
    if plan.ahead and plan.ahead.changed:
        yield from (("heading", ahead_title(plan)), ("", ""))
        yield from ((role, f"  {line}" if line else "") for role, line in _sections(plan.ahead))
    yield "", summary(plan) + (f" Digest: {plan.digest}" if plan.digest else "")


def _sections(plan: FleetPlan) -> Iterator[tuple[str, str]]:
    for title, role, notices in (
        ("Destructive", "danger", [*together(plan.destructive)]),
        ("Look twice", "warning", plan.flags),
    ):
        yield from [("heading", title)] if notices else ()
        for (first, *_), alike in groupby(notices, lambda x: (notice_text(x)[0], *x.where.clusters)):
            yield role, f"  {first}"
            yield from (("", f"    {notice_text(each)[1]}") for each in alike)
        yield from [("", "")] if notices else ()
    for number, (title, first, lines) in enumerate(inside_sections(plan)):
        yield from [("", "")] if title and number else ()
        yield from [("heading", title)] if title else ()
        yield from (("warning", f"  {first}"), *(("", f"    {line}") for line in lines))
    yield from [("", "")] if plan.inside else ()
    for title, groups, lines_of in change_sections(plan):
        yield "heading", title
        for group in groups:
            yield "warning" if group.odd else "heading", f"  {headline(group)}"
            yield from ((line[0], f"    {line}") for line in lines_of(group))
        yield "", ""


def plan_json(plan: FleetPlan) -> dict[str, Any]:
    if not plan.digest:
        return _changes_json(plan)
    ahead = plan.ahead and {"rollouts": plan.rollouts, **_changes_json(plan.ahead)}
    return {"base": plan.base or None, "digest": plan.digest, **_changes_json(plan), "afterRollouts": ahead}


def _changes_json(plan: FleetPlan) -> dict[str, Any]:
    def notice(each: Notice) -> dict[str, Any]:
        return {
            "addon": each.addon,
            "summary": notice_text(each)[0],
            "message": each.detail,
            **({"remedy": each.remedy} if each.remedy else {}),
            **({"advice": each.advice} if each.advice else {}),
            **_where_json(each.where),
        }

    def destructive(each: Notice) -> dict[str, Any]:
        given = each.consent.entry
        consent = given and {"target": given.target, "reason": given.reason, **mark_json(given.mark)}
        return {**notice(each), "needsConsent": each.needs_consent, "consent": consent}

    return {
        "changed": plan.changed,
        "refused": plan.refused,
        "destructive": [*map(destructive, plan.destructive)],
        "warnings": [{"kind": each.kind, **notice(each)} for each in plan.flags],
        **({} if plan.inside is None else {"inside": [{"kind": x.kind, **notice(x)} for x in plan.inside]}),
        "changes": [*map(group_json, plan.groups)],
        **(
            {}
            if plan.inside is None
            else {"objects": [{**group_json(x), "folded": x.change.folded} for x in plan.objects]}
        ),
    }


def group_json(group: ChangeGroup) -> dict[str, Any]:
    def field(index: int, change: FieldChange) -> dict[str, Any]:
        values = dict(zip(("old", "new"), change.values(), strict=True)) if change.field else {}
        return {
            "object": change.subject,
            "field": change.field or None,
            "action": change.action,
            **values,
            "varies": index in group.varying,
        }

    return {
        "addon": group.change.addon or None,
        "action": group.change.action,
        "oldVersion": group.change.old_version,
        "newVersion": group.change.new_version,
        **_where_json(group.where),
        "odd": group.odd,
        "untouched": group.untouched,
        **({"firstWave": group.first_wave} if group.is_staged else {}),
        "fields": [field(index, change) for index, change in enumerate(group.change.fields)],
    }


def _where_json(place: Where) -> dict[str, Any]:
    return {"clusters": place.clusters, "selector": place.selector or None}
