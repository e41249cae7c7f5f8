"""Commits are skipped, unless the jump is worse than its steps. The addon then stops on the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from stackgen.features.rollout.fleet.board import Board
from stackgen.model.fleet_rollout import ADOPTED, Edition
from stackgen.model.loss import Effect, Loss
from stackgen.output.guard.between import losses_between
from stackgen.output.guard.objects import pruned_objects
from stackgen.output.guard.renames import under_new_names
from stackgen.output.staged.content import Content
from stackgen.output.state.cluster_state import AddonState

_HARMLESS = (
    Effect.ORPHANED,
    Effect.LEFT_RUNNING,
    Effect.RELEASE_LEFT,
    Effect.PAUSED_RELEASE_LEFT,
    Effect.TAKEN_OVER,
)


class Harm(NamedTuple):
    addon: str
    what: Effect | str  # or an object that is deleted
    impossible: bool = False


class Way(NamedTuple):
    edition: Edition
    stops: dict[str, str]  # the addons that are held back, and the commits at which
    stuck: list[str]  # those of them that can't go forward at all


def losses(cluster: str, old: Content | None, new: Content | None, kinds: Sequence[str]) -> list[Loss]:
    """Lists what a move takes from a cluster. One that leaves loses nothing, unless its hub prunes it."""
    if not old or old is new or (not new and "link" not in old.state) or not old.state["root"]:
        return []
    if new and not new.state["root"]:  # its state is damaged, so it is never delivered
        return []
    found = losses_between(cluster, old.state, new.state if new else {**old.state, "addons": {}}, kinds)
    return [loss for loss in found if "serves" not in old.addons.get(loss.addon, ())]


def harms(board: Board, old: Content | None, new: Content | None) -> frozenset[Harm]:
    return _harms(old, new, tuple(board.state.known.guarded_kinds))


@lru_cache(maxsize=256)
def _harms(old: Content | None, new: Content | None, kinds: tuple[str, ...]) -> frozenset[Harm]:
    found = {
        Harm(loss.addon, loss.consequence.effect, loss.consent.state == "impossible")
        for loss in losses("", old, new, kinds)
        if loss.consequence.effect not in _HARMLESS
    }
    if old and new and old is not new and new.state["root"]:
        for name, before in under_new_names(old.state, new.state)["addons"].items():
            if before != new.addons.get(name) and "serves" not in before:
                found.update(Harm(name, each) for each in pruned_objects(before, new.addons.get(name)))
    return frozenset(found)


def worse(board: Board, cluster: str, old: Edition, new: Edition, counts: Callable[[str], bool]) -> set[str]:
    """Returns the addons that a jump would harm in a way that none of the commits on the way does."""
    outputs, old = board.outputs, old.settled
    jump, found = harms(board, outputs.content(cluster, old), outputs.content(cluster, new)), set()
    for addon in filter(counts, {harm.addon for harm in jump}):
        start, end = old.of(addon), new.of(addon)
        left = {harm for harm in jump if harm.addon == addon}
        if any(harm.impossible for harm in left):
            found.add(addon)
        elif start != ADOPTED and outputs.is_older(start, end):  # a reset has had consent for the rest
            for after, before in pairwise(reversed([start, *outputs.between(start, end), end])):
                if not (
                    left := left
                    - harms(board, outputs.stored(cluster, before), outputs.stored(cluster, after))
                ):
                    break
            found |= {addon} if left else set()
    goal = outputs.content(cluster, new)
    paused = (name for name, facts in goal.addons.items() if "paused" in facts) if goal else ()
    found |= {x for x in filter(counts, paused) if _pauses_too_soon(board, cluster, x, old.of(x), new.of(x))}
    if board.insides:
        moving = filter(counts, outputs.changed(cluster, old, new) - found)
        found |= {x for x in moving if _deletes_more_inside(board, cluster, x, old.of(x), new.of(x))}
    return found


def _pauses_too_soon(board: Board, cluster: str, addon: str, start: str, end: str) -> bool:
    """Tells whether a jump brings a pause along with an earlier annotation that keeps an object.

    No annotation reaches a paused addon's objects, and a later consent may count on that one.
    """
    outputs = board.outputs

    def facts_at(commit: str) -> AddonState | None:
        return content.addons.get(addon) if (content := outputs.stored(cluster, commit)) else None

    if start == ADOPTED or not outputs.is_older(start, end) or not (had := facts_at(start)):
        return False
    way = ((commit, facts_at(commit)) for commit in reversed(outputs.between(start, end)))
    last, running = next(((commit, x) for commit, x in way if x and "paused" not in x), (start, had))
    if last == start or running["digest"] == had["digest"]:
        return False
    kept = set(running.get("unpruned", ())) - set(() if "paused" in had else had.get("unpruned", ()))
    if not kept.isdisjoint(had.get("objects", ())):
        return True
    return bool(board.insides and board.insides.keeps_more(cluster, addon, start, last))


def _deletes_more_inside(board: Board, cluster: str, addon: str, start: str, end: str) -> bool:
    """Tells whether a jump deletes an object in a chart that its steps keep, as by a skipped annotation."""
    outputs, insides = board.outputs, board.insides
    facts = content.addons.get(addon) if (content := outputs.stored(cluster, start)) else None
    if not insides or not facts or "serves" in facts or not facts.keys() & {"releases", "nested"}:
        return False
    if start == ADOPTED or not outputs.is_older(start, end):
        return False
    way = pairwise([start, *outputs.between(start, end), end])
    steps = [x for x in way if len({outputs.version(cluster, commit, addon) for commit in x}) > 1]
    if len(steps) < 2:  # the render has judged that very move
        return False
    if (left := insides.deleted(cluster, addon, start, end)) is None:
        return True
    for step in reversed(steps):
        left = left and left - (insides.deleted(cluster, addon, *step) or frozenset())
    return bool(left)


def safe_way(
    board: Board,
    floor: Edition,
    haves: Sequence[tuple[str, Edition]],
    goal: Edition,
    offers: Callable[[], Sequence[Edition]],
    counts: Callable[[str, str], bool],
) -> Way:
    """Returns the goal, with each addon that can't jump there at the newest offer that is safe for all.

    `haves` are clusters with what they may be running, and `counts` picks the addons of a cluster to mind.
    An addon for which no offer is safe stays as it is in `floor`.
    If the rest can't go on without such an addon, everything stops with it.
    """
    outputs = board.outputs

    def harmed(cluster: str, have: Edition, to: Edition) -> set[str]:
        def moves(addon: str) -> bool:
            return outputs.is_older(have.settled.of(addon), to.of(addon)) and counts(cluster, addon)

        return worse(board, cluster, have, to, moves)

    at_stake: dict[str, list[tuple[str, Edition]]] = {}
    for cluster, have in haves:
        for addon in harmed(cluster, have, goal):
            at_stake.setdefault(addon, []).append((cluster, have))
    stops, stuck = dict[str, Edition](), []
    for addon, first in sorted(at_stake.items()):
        on_the_way = (
            offer
            for offer in offers()
            if outputs.is_older(floor.of(addon), offer.of(addon))
            and outputs.is_older(offer.of(addon), goal.of(addon))
            and all(addon not in harmed(*each, offer) for each in (*first, *haves))
        )
        stops[addon] = next(on_the_way, floor)
        stuck += [addon] if stops[addon] is floor else []
    pins = {addon: stop.of(addon) for addon, stop in stops.items()}
    edition = goal.pin(pins)
    clusters = {cluster for each in at_stake.values() for cluster, _ in each}
    if any(not outputs.content(x, edition) for x in clusters) or (
        pins and any(outputs.flaw(x, edition) for x, _ in haves)
    ):
        edition = min(stops.values(), key=lambda stop: outputs.position(stop.commit))
    return Way(edition, pins, stuck)
