"""Build both sides of a change for its rehearsal, and work out all that is known before it runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import join_names
from stackgen.deep.content.contents import Item
from stackgen.deep.inspector import inspecting
from stackgen.features.rehearse.change import Change, Output
from stackgen.features.rehearse.delivery import Addons
from stackgen.features.rehearse.needs import given_by
from stackgen.features.rehearse.neighbours import neighbours_of, users_of
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.reads import unmet_reads
from stackgen.features.rehearse.result import Failure
from stackgen.features.rehearse.scenery import flatten_unchanged
from stackgen.features.rehearse.surroundings import Surroundings, surroundings_of


class Sides(NamedTuple):
    change: Change  # with its users and neighbours
    old: Addons
    new: Addons
    before: Objects  # of `old`, as the real cluster has them
    after: Objects
    surroundings: Surroundings
    unmet: list[Failure]


def build_sides(change: Change, reporter: Reporter) -> Sides:
    """Builds all of a cluster's addons, and keeps those that have to do with the change."""
    with inspecting(reporter) as inspector:

        def build(output: Output, names: Collection[str], *, lenient: bool = True) -> Addons:
            contents = inspector.look({"": output.side}, {"": names}, lenient=lenient)[""]
            return Addons.of(output, contents, is_spoke=change.built.plan.spoke is not None)

        # The base may be broken, and the change what repairs it.
        changed = build(change.old, change.changed), build(change.new, change.selected, lenient=False)
        before, after = (Objects(side.items()).only(change.changed) for side in changed)
        rest = build(change.new, change.new.inputs.keys() - set(change.changed))
        whole = Objects(rest.items()).only({name for name, each in rest.contents.items() if each.whole})
        users, neighbours = users_of(before, after, whole), neighbours_of(after, whole)
        change = replace(change, users=frozenset(users), neighbours=frozenset(neighbours))
        old, new = build(change.old, change.selected), build(change.new, change.selected)
    before, after = Objects(old.items()), Objects(new.items())
    others = Objects(rest.items()).only(rest.contents.keys() - set(change.selected))
    surroundings = surroundings_of(change, before, after, others)
    if unseen := sorted(others.addons.keys() - whole.addons.keys()):
        surroundings.faked.append(f"Not looked into, so taken to be unrelated: {join_names(unseen, 20)}")
    unmet = [*unmet_reads(before, after, given_by(map(Item, change.settings.objects)))]
    flatten_unchanged(change, old, new)
    return Sides(change, old, new, before, after, surroundings, unmet)
