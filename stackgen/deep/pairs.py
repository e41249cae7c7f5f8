"""Build both sides of a change, and no more of each cluster than the checks need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from stackgen.adapters.parallel import Reporter
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Cluster, Contents
from stackgen.deep.content.sides import Pair, Side, share
from stackgen.deep.inspector import Inspector, as_problems, inspecting, shortfalls


@dataclass(frozen=True)
class BuiltPair:
    """What a cluster's changed addons hold before and after. An unchanged one is the same object in both."""

    old: dict[str, Contents]
    new: dict[str, Contents]
    installed: dict[str, Contents]  # the old side as first installed, where a chart tells that apart
    again: dict[str, Contents]  # the new side once more, where a chart makes up values
    waits_for: Mapping[str, tuple[str, ...]]

    @property
    def key(self) -> object:
        """Returns something that is equal for clusters with the same contents."""
        parts = self.old, self.new, self.installed, {name: self.waits_for.get(name) for name in self.old}
        return tuple(tuple(each.items()) for each in parts)


def build_pairs(
    compiler: Compiler, pairs: Mapping[str, Pair], reporter: Reporter, *, twice: bool
) -> dict[str, BuiltPair]:
    """Builds each cluster's changed addons. It raises if the new side has errors.

    The old side's failures are left in its contents, since the change may be what repairs them.
    `twice` asks for the second builds that a review needs.
    """
    share(side for pair in pairs.values() for side in (pair.old, pair.new))
    olds, news = {name: x.old for name, x in pairs.items()}, {name: x.new for name, x in pairs.items()}
    changed = {name: pair.changed for name, pair in pairs.items()}
    with inspecting(reporter) as inspector:
        new = inspector.look(news, changed)
        errors = {name: [x for x in found if not x[1].gap] for name, found in shortfalls(new).items()}
        as_problems(compiler, errors, reporter).raise_errors()
        old = inspector.look(olds, changed, lenient=True)
        telling = {name: [x for x in found if found[x].tells_upgrades] for name, found in old.items()}
        installs = {
            name: side.having(upgrade=False, fresh=()) for name, side in olds.items() if telling[name]
        }
        installed = inspector.look(installs, telling, lenient=True)
        random = {
            name: [x for x in found if found[x].is_random and x in old[name]] for name, found in new.items()
        }
        again = inspector.look({x: news[x].having(again=True) for x in news if twice and random[x]}, random)
        _add_bystanders(inspector, pairs, old, new)
    return {
        name: BuiltPair(
            old[name], new[name], installed.get(name, {}), again.get(name, {}), pair.new.waits_for
        )
        for name, pair in pairs.items()
    }


def _add_bystanders(
    inspector: Inspector,
    pairs: Mapping[str, Pair],
    old: Mapping[str, dict[str, Contents]],
    new: Mapping[str, dict[str, Contents]],
) -> None:
    """Adds the unchanged addons to both sides where a Namespace goes, since they may have objects in it."""
    sides: dict[str, Side] = {}
    wanted: dict[str, list[str]] = {}
    for name, pair in pairs.items():
        if _all(old[name], lambda x: x.namespaces) - _all(new[name], lambda x: x.namespaces):
            sides[name], wanted[name] = pair.new, [x for x in pair.new.inputs if x not in pair.changed]
    for name, found in inspector.look(sides, wanted, lenient=True).items():
        old[name].update(found)
        new[name].update(found)


def _all(cluster: Cluster, part: Callable[[Contents], Iterable[object]]) -> set[object]:
    return {each for contents in cluster.values() for each in part(contents)}
