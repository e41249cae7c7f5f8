"""What an approval, a hotfix or a rollback changes, as `plan` would show it."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.features.rollout.fleet.actions import Moves
from stackgen.model import layout
from stackgen.model.fleet_rollout import ADOPTED, Edition
from stackgen.output.diff.changes import AddonChange, ChangeGroup
from stackgen.output.diff.cluster import cluster_changes
from stackgen.output.diff.grouping import Labels, group_changes
from stackgen.output.staged.committed import CommittedOutputs
from stackgen.output.staged.content import OWN


def carried_by(outputs: CommittedOutputs, moves: Moves) -> list[ChangeGroup]:
    """Returns the changes of some moves, grouped across the clusters."""
    changes = {name: [*_changes(outputs, name, old.settled, new)] for name, (old, new) in moves.items()}
    return group_changes(
        changes, {}, Labels({name: {} for name in outputs.differing(ADOPTED, outputs.tip) | moves.keys()})
    )


def _changes(outputs: CommittedOutputs, name: str, old: Edition, new: Edition) -> Iterator[AddonChange]:
    addons, content = outputs.changed(name, old, new), outputs.content(name, new)
    if addons and not content:
        yield AddonChange("", "remove")
    by_pair: dict[tuple[str, str, bool], set[str]] = {}
    for addon in addons if content else ():
        sides = (x for x in (outputs.content(name, old), content) if x and addon in x.addons)
        by_pair.setdefault(
            (old.of(addon), new.of(addon), any("serves" in x.addons[addon] for x in sides)), set()
        ).add(addon)
    for (before, after, on_hub), wanted in sorted(by_pair.items()):
        holder = (content and on_hub and layout.hub_of(content.folder)) or name
        places = [outputs.place(holder, commit) for commit in (before, after)]
        states = [place and outputs.state(place) for place in places]
        own = tuple(
            f"{top}{addon}{end}" for addon in wanted for top, end in (("addons/", "/"), ("charts/", "-"))
        )
        paths = {path for state in states if state for path in state["files"]}
        paths = {x for x in paths if x.startswith(own) or not x.startswith(("addons/", "charts/"))}
        files = {
            path: [outputs.read(place, path) if place else None for place in places] for path in sorted(paths)
        }
        edits = {path: (one, other) for path, (one, other) in files.items() if one != other}
        found = cluster_changes(edits, states[0] or None, states[1] or None, None)
        yield from (change for change in found if (change.addon or OWN) in wanted)
