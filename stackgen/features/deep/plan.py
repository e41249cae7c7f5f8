"""What `plan --deep` shows of the insides of a change."""

from __future__ import annotations

from stackgen.features.deep.checks.compare import inner_changes, permission_changes
from stackgen.output.changeset import ChangeSet
from stackgen.output.diff.changes import INSIDE, Flag, Notice
from stackgen.output.diff.grouping import Labels


def changes_inside(changes: ChangeSet, labels: Labels) -> list[Notice]:
    """Returns what a reviewer should know of a deep comparison, with the clusters that share each point."""
    compared: dict[object, list[tuple[str, Flag]]] = {}
    shared: dict[tuple[str, Flag], list[str]] = {}
    for change in changes.clusters:
        if not change.inside:
            continue
        built = change.inside.built
        if (key := built.key) not in compared:
            compared[key] = list(inner_changes(built.old, built.new))
        flags = [
            (x, flag) for x, both in change.inside.permissions.items() for flag in permission_changes(*both)
        ]
        for entry in dict.fromkeys(compared[key] + flags):
            shared.setdefault(entry, []).append(change.cluster)
    notices = [
        Notice(flag.kind, addon, f"{addon} on {{where}}", flag.message, labels.where(names))
        for (addon, flag), names in shared.items()
    ]
    return sorted(notices, key=lambda each: (INSIDE.index(each.kind), each.addon, each.where.clusters))
