"""Which objects of a cluster change their owner, and how far the old checkout has taken each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from stackgen.base.tree import dig
from stackgen.features.importers.flux.build import Item
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.compare import LOST, Comparison
from stackgen.features.importers.flux.old import OldCluster, Unit
from stackgen.model import layout
from stackgen.model.plan import Identity, Object, identify


class Stage(IntEnum):
    LISTED = 0  # its old owner applies it, and would prune it
    PROTECTED = 1  # with `prune: disabled`
    DROPPED = 2  # its old owner no longer applies it


@dataclass(frozen=True, eq=False)
class Move:
    """An object that leaves its old owner."""

    owner: Unit
    item: Item
    unit: Unit | None  # if it is a Kustomization that was followed
    lives_on: bool  # or else it is pruned once the fleet runs, as a replaced parent is

    @property
    def identity(self) -> Identity:
        return identify(self.item.data)


Stages = dict[Move, Stage]


def is_protected(data: Object | None) -> bool:
    return any(dig(data, "metadata", key, layout.PRUNE) == "disabled" for key in ("labels", "annotations"))


def stages(choice: Choice, comparison: Comparison, patched: OldCluster) -> Stages:
    """Returns each object that leaves its owner, with its stage in `patched`, the checkout as it is.

    What was dropped stays so even if the fleet has since removed it, or the old owner would bring it back.
    """
    found: Stages = {}
    for owner in choice.old.units.values():
        now = patched.units.get(owner.key)
        applied = {identify(item.data): item.data for item in now.items} if now else {}
        children = {child.listed: child for child in owner.children}
        leaving = dict(_leaving(owner, choice, comparison))
        for item in owner.items:
            identity = identify(item.data)
            if identity in leaving or (now and identity not in applied):
                move = Move(owner, item, children.get(identity), leaving.get(identity, False))
                data = applied.get(identity)
                found[move] = Stage(is_protected(data)) if data else Stage.DROPPED
    return found


def _leaving(owner: Unit, choice: Choice, comparison: Comparison) -> Iterator[tuple[Identity, bool]]:
    """Yields the objects that leave a Kustomization, and whether each lives on."""
    if owner.suspended_by or any(child.suspended_by for child in owner.children):
        return  # it has applied none of them
    for child in owner.children:
        if child in choice.taken or child in choice.replaced:
            yield child.listed, child in choice.taken
    yield from ((identity, True) for identity in choice.shared.get(owner.key, ()))
    if owner is choice.old.root:
        yield from ((identity, identity in comparison.kept) for identity in choice.spent)
    if owner is choice.old.root and owner in choice.taken:
        renamed = {identify(before) for before, _ in comparison.renamed}
        later = {
            x.subject for x in comparison.differences if (x.kustomization, x.message) == (owner.key, LOST)
        }
        loose = (identify(item.data) for item in choice.own(owner))
        yield from ((identity, identity not in renamed) for identity in loose if str(identity) not in later)


def advanced(now: Stages) -> Stages:
    """Returns the stages after the next step, which are the same once all that lives on is dropped.

    A parent is dropped after its children, since it is through its owner that it gets their patches.
    """
    waiting = [move for move, stage in now.items() if move.lives_on and stage < Stage.DROPPED]
    if listed := [move for move in waiting if now[move] is Stage.LISTED]:
        return now | dict.fromkeys(listed, Stage.PROTECTED)
    owners = {move.owner for move in waiting}
    inner = (move for move in waiting if not move.unit or owners.isdisjoint(below(move.unit)))
    return now | dict.fromkeys(inner, Stage.DROPPED)


def below(unit: Unit) -> list[Unit]:
    """Returns a Kustomization, and those nested in it at any depth."""
    found = [unit]
    for each in found:
        found += [child for child in each.children if child not in found]
    return found
