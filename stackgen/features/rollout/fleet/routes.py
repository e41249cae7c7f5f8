"""What a cluster gets when its wave works on an edition."""

from __future__ import annotations

from typing import NamedTuple

from stackgen.base.errors import join_names
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.fleet.stops import harms, safe_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition


class Route(NamedTuple):
    target: Edition
    note: str | None = None  # why that is not all of the wave's edition
    blocked: bool = False  # the cluster can have none of it


def route(board: Board, cohort: Cohort, name: str, goal: Edition) -> Route:
    """Returns the next edition for a cluster. It keeps what it has newer, and stops where it must."""
    outputs, member = board.outputs, board.state.clusters[name]
    have = member.edition.settled
    target = outputs.forward(have, goal)
    if target == have or (not outputs.content(name, target) and outputs.stored(name, outputs.tip)):
        return Route(have)  # a cluster that is back in the inventory never leaves
    if flaw := outputs.flaw(name, target := _without_bystanders(board, name, have, target)):
        return Route(have, flaw, blocked=True)
    haves = [(name, edition) for edition in dict.fromkeys((have, member.good))]
    moving = outputs.changed(name, have, target)
    way = safe_way(board, have, haves, target, lambda: board.offers(cohort), lambda _, addon: addon in moving)
    if flaw := outputs.flaw(name, target := outputs.forward(have, way.edition)):
        return Route(have, flaw, blocked=True)
    return Route(target, stuck_text(way.stuck))


def stuck_text(addons: list[str]) -> str | None:
    if not addons:
        return None
    return f"{join_names(addons)} must pass a version on the way first, and no safe one has passed"


def _without_bystanders(board: Board, name: str, have: Edition, target: Edition) -> Edition:
    """Leaves out the immediate addons, which go their own way, and the changes that the tip takes back.

    Taking back what a cluster never received has had no consent, so it must not receive that after all.
    """
    outputs, moving = board.outputs, board.outputs.changed(name, have, target)
    old, new, tip = (outputs.content(name, x) for x in (have, target, Edition(outputs.tip)))
    if not moving or not new:
        return target
    undone = (
        {x.addon for x in harms(board, new, tip)} - {x.addon for x in harms(board, old, tip)}
        if tip
        else set()
    )
    target = target.pin({addon: have.of(addon) for addon in moving & undone})
    apart = target.pin({addon: have.of(addon) for addon in moving & board.immediate(name)})
    return target if outputs.flaw(name, apart) else apart
