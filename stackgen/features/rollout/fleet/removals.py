"""Removals are delivered in order: dependants first, each gone before the next.

Flux forgets a deleted Kustomization at once, however long its objects take to go. So an addon that another
must outlast first gets `deletionPolicy: WaitForTermination`, and is removed once the cluster has that.
"""

from __future__ import annotations

from dataclasses import replace

from stackgen.base.errors import join_names
from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.model.fleet_rollout import Edition


def in_order(board: Board, name: str, target: Edition) -> Edition:
    """Returns the target, with the removed addons that a cluster must keep for now."""
    have, outputs = board.state.clusters[name].edition, board.outputs
    old, new = outputs.content(name, have), outputs.content(name, target)
    if not old or not new:
        return target
    reused = {addon["kustomization"] for addon in new.addons.values()}
    offered = {each for addon in new.addons.values() for each in addon.get("provides", ())}
    gone = {x for x, facts in old.addons.items() if x not in new.addons and "serves" not in facts}
    gone = {x for x in gone if old.addons[x]["kustomization"] not in reused}
    if not gone:
        return target
    needs = {addon: old.needs(addon) for addon in old.addons}
    # Two providers of one capability must not run side by side.
    replaced = {x for x in gone if not offered.isdisjoint(old.addons[x].get("provides", ()))}
    awaited = {x for user in needs for x in needs[user] & gone if user in gone or x not in replaced}
    unarmed = {x for x in gone - dict(have.leaving).keys() if not old.addons[x].get("orphan")}
    kept = awaited | {x for x in unarmed if needs[x] & awaited}
    edition = replace(target, leaving=tuple((addon, have.of(addon)) for addon in sorted(kept)))
    return target if outputs.flaw(name, edition) else edition


def go_on_removing(board: Board, eyes: Eyes) -> None:
    """Removes the next addons from each cluster that has the last change, and none left over."""
    members = {
        name: x for cohort in board.cohorts for name, x in board.members(cohort).items() if x.edition.leaving
    }
    for name, sight in eyes.sights(members.keys() - board.shipped).items():
        member = members[name]
        leaving = dict(member.edition.leaving)
        if sight.leftovers or sight.behind or sight.unwell.intersection(member.trying) - leaving.keys():
            continue
        board.ship(name, in_order(board, name, member.edition.settled))
        board.say(
            "moved",
            name,
            f"removes {join_names(sorted(leaving.keys() - dict(member.edition.leaving).keys()), 6)}",
        )
        if member.moved and not member.done:
            member.moved = board.now
