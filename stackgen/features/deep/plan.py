"""What `plan --deep` shows of the insides of a change."""

from __future__ import annotations

from typing import NamedTuple

from stackgen.base.errors import count
from stackgen.deep.content.contents import Contents, cluster_scoped_kinds
from stackgen.deep.pairs import BuiltPair
from stackgen.features.deep.checks.compare import inner_changes, permission_changes
from stackgen.features.deep.checks.objects import object_changes
from stackgen.output.changeset import ChangeSet
from stackgen.output.diff.changes import INSIDE, AddonChange, ChangeGroup, Flag, Notice
from stackgen.output.diff.grouping import Labels, group_changes


class _Described(NamedTuple):
    flags: list[tuple[str, Flag]]
    objects: list[AddonChange]


def changes_inside(changes: ChangeSet, labels: Labels) -> tuple[list[Notice], list[ChangeGroup]]:
    """Returns what a reviewer should know of a deep comparison, and the objects that it changes."""
    described: dict[object, _Described] = {}
    shared: dict[tuple[str, Flag], list[str]] = {}
    objects: dict[str, list[AddonChange]] = {}
    for change in changes.clusters:
        if not change.inside:
            continue
        if (key := change.inside.built.key) not in described:
            described[key] = _describe(change.inside.built)
        flags, objects[change.cluster] = described[key]
        needs = [
            (x, flag) for x, both in change.inside.permissions.items() for flag in permission_changes(*both)
        ]
        for entry in dict.fromkeys(flags + needs):
            shared.setdefault(entry, []).append(change.cluster)
    notices = [
        Notice(flag.kind, addon, f"{addon} on {{where}}", flag.message, labels.where(names))
        for (addon, flag), names in shared.items()
    ]
    if left := [change.cluster for change in changes.clusters if change.is_left_out]:
        detail = "left out of the sample, so the guard has not seen inside their charts either"
        notices.append(Notice("unchecked", "", "{where}", detail, labels.where(left)))
    notices.sort(key=lambda each: (INSIDE.index(each.kind), each.addon, each.where.clusters))
    return notices, group_changes(objects, {}, labels)


def _describe(built: BuiltPair) -> _Described:
    result = _Described(list(inner_changes(built.old, built.new)), [])
    scoped = cluster_scoped_kinds(built.old) | cluster_scoped_kinds(built.new)
    for name in sorted({*built.old, *built.new}):
        old, new = (side.get(name, Contents()) for side in (built.old, built.new))
        if old is new:
            continue
        found = object_changes(old, new, built.again.get(name), scoped)
        result.flags.extend((name, flag) for flag in found.flags)
        folded = tuple(count(number, sort) for sort, number in sorted(found.folded.items()))
        if found.fields or folded:
            action = "add" if name not in built.old else "change" if name in built.new else "remove"
            result.objects.append(AddonChange(name, action, fields=tuple(found.fields), folded=folded))
    return result
