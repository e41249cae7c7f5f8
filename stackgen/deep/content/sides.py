"""One cluster's addons as inputs to a build, before and after a change."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from stackgen.compiler.pipeline import Compiled
from stackgen.deep.content.inputs import AddonInput, addon_inputs
from stackgen.model.plan import identify


class Side(NamedTuple):
    """One cluster, as it is or as it was."""

    inputs: dict[str, AddonInput]
    waits_for: dict[str, tuple[str, ...]]  # direct and indirect
    namespaces: tuple[str, ...] = ()  # those that the root makes

    def having(self, **fields: Any) -> Side:
        """Returns the side with these fields set in every input."""
        return self._replace(inputs={name: each._replace(**fields) for name, each in self.inputs.items()})


class Pair(NamedTuple):
    """Both sides of one cluster's change. The old addons go by their new names."""

    old: Side
    new: Side
    changed: tuple[str, ...]  # the addons that come, go or differ


def side_of(built: Compiled) -> Side:
    """Returns the side that a cluster was compiled to."""
    addons = built.rendered.addons
    inputs = addon_inputs(
        built.rendered.files,
        {name: addon.kustomization for name, addon in addons.items()},
        built.plan,
        lambda name: (identify(each.data) for each in addons[name].applied),
    )
    waits = {name: addon.waits_for for name, addon in built.plan.addons.items()}
    return Side(inputs, waits, built.rendered.namespaces)


def share(sides: Iterable[Side]) -> None:
    """Makes equal addon inputs one object, in place.

    Workers send copies. With one of each, they take little memory, and comparing them is quick.
    """
    known: dict[AddonInput, AddonInput] = {}
    for side in sides:
        side.inputs.update({name: known.setdefault(each, each) for name, each in side.inputs.items()})
