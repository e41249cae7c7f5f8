"""`extends`: the stacks that a cluster chose, with the bases that they bring."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.tree import ABSENT, UNSET, Append, Map, Template, dig, dotted, locate, same, walk
from stackgen.model.fleet import AddonLayer, Layer, Stack
from stackgen.model.lock import Lock

Difference = Callable[[Stack, Stack], str | None]
"""Returns what two copies of a stack differ in, if anything."""

_Leaves = dict[tuple[str, ...], tuple[Any, Mark | None]]


@dataclass(frozen=True, eq=False)
class Lineup:
    """A cluster's stacks and their bases, each once and by name."""

    stacks: dict[str, Stack]  # a base comes before the stacks that extend it
    bases: dict[str, frozenset[str]]  # direct and indirect
    carriers: dict[str, str]  # the chosen stack that each arrives with, and whose rollouts move it
    locks: dict[str, Lock]  # the pins that releases froze for its addons

    @classmethod
    def of(cls, chosen: Iterable[Stack], difference: Difference) -> Lineup:
        """Lines the stacks up, and raises if two of them disagree about a base."""
        chosen = tuple(chosen)
        extended = {base.name for stack in chosen for base in stack.lineage[:-1]}
        copies: dict[str, tuple[Stack, Stack]] = {}
        for carrier in sorted(chosen, key=lambda stack: stack.name in extended):
            for copy in carrier.lineage:
                _check_same(*copies.setdefault(copy.name, (copy, carrier)), copy, carrier, difference)
        stacks = {name: copy for name, (copy, _) in copies.items()}
        bases = {name: frozenset(x.name for x in copy.lineage[:-1]) for name, copy in stacks.items()}
        carriers = {name: carrier.name for name, (_, carrier) in copies.items()}
        lineup = cls(stacks, bases, carriers, {})
        for name, stack in stacks.items():
            pins = {key: pin for each in lineup.related(name) for key, pin in each.lock.pins.items()}
            lineup.locks[name] = Lock(pins=pins) if extended else stack.lock
        problems = Problems()
        for one, other in combinations(stacks.values(), 2) if extended else ():
            if one.name not in bases[other.name] and bases[one.name] & bases[other.name]:
                _check_agree(lineup, one, other, problems)
        problems.raise_errors()
        return lineup

    @property
    def layers(self) -> list[Layer]:
        return [stack.layer for stack in self.stacks.values()]

    def beside(self, other: Lineup) -> Lineup:
        """Returns these stacks with another lineup's, which take the place of any of the same name."""
        stacks = dict(sorted((self.stacks | other.stacks).items(), key=lambda pair: len(pair[1].bases)))
        return Lineup(
            stacks, self.bases | other.bases, self.carriers | other.carriers, self.locks | other.locks
        )

    def related(self, name: str) -> list[Stack]:
        """Returns a stack with its bases and the stacks that extend it, lowest first."""
        return [
            stack
            for other, stack in self.stacks.items()
            if other == name or other in self.bases[name] or name in self.bases[other]
        ]

    def may_set(self, stack: str, addon: str, first: str) -> bool:
        """Tells whether a stack only changes an addon that the stack `first` names too."""
        if first in self.bases[stack]:
            return True
        shared = (self.stacks[name].layer for name in self.bases[stack] & self.bases[first])
        families = (name for layer in shared for name, x in layer.addons.items() if "each" in x.settings)
        return any(addon.startswith(f"{family}-") for family in families)


def _check_same(first: Stack, by: Stack, copy: Stack, carrier: Stack, difference: Difference) -> None:
    """Raises unless a base that arrives a second time can be left out."""
    if first is copy and by is carrier:
        return
    mark = locate(by.document, "extends")
    if first is not copy and (what := difference(first, copy)):
        both = f"{_way(first, by)} and {_way(copy, carrier)}"
        hint = (
            "a cluster runs one copy of a base: move both in one change, or run one stack that extends both; "
            "if the two copies only share a name, rename one"
        )
        raise InputError(f"{both} disagree about stack '{copy.name}': they differ in {what}", mark, hint)
    if by is not carrier and any(
        x.settings.get("target") == "management" for x in copy.layer.addons.values()
    ):
        message = (
            f"stack '{copy.name}' has management addons, and comes with both {by.title} and {carrier.title}"
        )
        raise InputError(message, mark, "a hub holds those for one stack; run one that extends both")


def _way(copy: Stack, carrier: Stack) -> str:
    """Names the chosen stack through which a copy arrives."""
    through = f" (through {copy.title})" if copy.version and copy is not carrier else ""
    return f"{carrier.title if carrier.version else f'the working copy of {carrier.name}'}{through}"


def _check_agree(lineup: Lineup, one: Stack, other: Stack, problems: Problems) -> None:
    """Reports what two stacks side by side set differently on a base, unless a stack above both sets it."""
    shared = [lineup.stacks[name] for name in sorted(lineup.bases[one.name] & lineup.bases[other.name])]
    above = [x for name, x in lineup.stacks.items() if {one.name, other.name} <= lineup.bases[name]]
    addons = {name for base in shared for name in base.layer.addons}
    prefixes = tuple(f"{k}-" for base in shared for k, x in base.layer.addons.items() if "each" in x.settings)
    addons |= {name for name in one.layer.addons if name.startswith(prefixes)}
    variables = _shared_vars(
        shared, (dig(x.document, "addons", name) for x in (one, other) for name in addons)
    )
    ours, theirs, *higher = (_leaves(x.layer, addons, variables) for x in (one, other, *above))
    for path, (node, mark) in ours.items():
        for rival, (value, place) in theirs.items():
            common = min(path, rival, key=len)
            if path[: len(common)] != rival[: len(common)] or (path == rival and _agree(node, value)):
                continue
            if not any(common[:n] in leaves for leaves in higher for n in range(1, len(common) + 1)):
                message = f"stacks '{one.name}' ({mark}) and '{other.name}' disagree about {dotted(common)}"
                hint = "set it in only one of them, or in a stack that extends both"
                problems.error(message, place, hint)
                break


def _shared_vars(bases: list[Stack], settings: Iterable[Any]) -> set[str]:
    """Returns the vars that the bases declare, or that they and these settings of their addons read."""
    declared = (each for x in bases for each in (x.layer.vars, dig(x.document, "varsSchema", "properties")))
    names = {name for each in declared if isinstance(each, dict) for name in each}
    for _, node in walk([*(base.document for base in bases), *settings]):
        if isinstance(node, Template):
            names.update(re.findall(r"""\bvars\s*(?:\.get\(\s*['"]|\[\s*['"]|\.)([\w-]+)""", node.text))
    return names


def _leaves(layer: Layer, addons: set[str], variables: set[str]) -> _Leaves:
    """Returns, by path, what a layer sets of these addons and vars."""
    leaves = {path: leaf for path, leaf in _flatten(layer.vars, ("vars",), None) if path[1] in variables}
    for name in sorted(addons & layer.addons.keys()):
        leaves.update(_of_addon(layer.addons[name], ("addons", name)))
    return leaves


def _of_addon(part: AddonLayer, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if part.removes:
        yield path, (UNSET, part.mark)
    files = [tree for tree in (() if part.files is UNSET else part.files) if isinstance(tree, Map)]
    yield from _flatten(part.settings, path, part.mark)
    yield from _flatten(part.flux, (*path, "flux"), part.mark)
    for tree in (*files, part.values):
        yield from _flatten(tree, (*path, "values"), part.mark)
    for name, chart in part.charts.items():
        yield from _of_addon(chart, (*path, "charts", name))


def _flatten(node: Any, path: tuple[str, ...], mark: Mark | None) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _flatten(value, (*path, key), locate(node, key) or mark)
    elif node is not ABSENT:
        yield path, (node, mark)


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, Template) and isinstance(other, Template):
        return one.text == other.text
    return (isinstance(one, Append) and isinstance(other, Append)) or same(one, other)
