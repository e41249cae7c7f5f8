"""What some addons apply, and what that needs and gives."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.needs import Need, given_by, needs_of
from stackgen.model.plan import Identity


@dataclass
class Objects:
    addons: Mapping[str, Sequence[Item]]

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        return ((addon, item) for addon, items in self.addons.items() for item in items)

    @cached_property
    def items(self) -> list[Item]:
        return [item for _, item in self]

    @cached_property
    def by_identity(self) -> dict[Identity, Item]:
        return {item.identity(): item for item in self.items}

    @cached_property
    def given(self) -> dict[Need, Item]:
        return given_by(self.items)

    @cached_property
    def missing(self) -> dict[Need, list[tuple[str, Item]]]:
        """The needs that they don't meet themselves, each with the addons and objects that have it."""
        found: dict[Need, list[tuple[str, Item]]] = {}
        for addon, item in self:
            for need in dict.fromkeys(need for need in needs_of(item) if need not in self.given):
                found.setdefault(need, []).append((addon, item))
        return found

    def only(self, names: Collection[str]) -> Objects:
        return Objects({name: items for name, items in self.addons.items() if name in names})

    def unlike(self, other: Objects) -> list[Item]:
        """Returns the objects that the other side lacks, or has in another form."""
        theirs = other.by_identity
        return [x for key, x in self.by_identity.items() if key not in theirs or theirs[key].data != x.data]
