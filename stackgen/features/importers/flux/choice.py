"""Which Kustomizations become addons, and what each must wait for once none is nested."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from stackgen.base.errors import InputError, suggest
from stackgen.features.importers.flux.build import Item
from stackgen.features.importers.flux.old import Key, OldCluster, Skip, Unit
from stackgen.model.plan import Object, identify

_MARKED = "image automation would stop updating it; name it in --only to import it all the same"


@dataclass
class Choice:
    """Which Kustomizations of one cluster are imported, replaced or skipped."""

    old: OldCluster
    present: Collection[Key]  # those that the fleet has already
    taken: list[Unit] = field(default_factory=list)
    replaced: list[Unit] = field(default_factory=list)  # they held nothing but Kustomizations that move
    skipped: list[Skip] = field(default_factory=list)

    @property
    def moved(self) -> set[Key]:
        """Returns the Kustomizations that their old owner no longer applies."""
        return {*self.present, *(unit.key for unit in (*self.taken, *self.replaced))}

    def contents(self, unit: Unit) -> list[Item]:
        """Returns a Kustomization's objects, without the nested Kustomizations that move to the root."""
        moved = self.moved
        gone = {child.listed for child in unit.children if child.key in moved}
        return [item for item in unit.items if identify(item.data) not in gone]

    def needs(self, unit: Unit) -> dict[Key, Object]:
        """Returns what a Kustomization must wait for once it is no longer nested.

        That is its dependencies, its parents', and the children of each dependency that waits for them.
        """
        found: dict[Key, Object] = {}
        seen = {unit.key}

        def add(key: Key, entry: Object) -> None:
            if key in seen:
                return
            seen.add(key)
            other = self.old.units.get(key)
            if other in self.replaced and other:
                for inner, written in other.depends_on.items():
                    add(inner, written)
            else:
                found[key] = entry
            if other and other.spec.get("wait") and other not in unit.ancestors:
                for child in other.children:
                    if child.key in self.moved or other in self.replaced:
                        add(child.key, {})

        for holder in (unit, *unit.ancestors):
            for key, entry in holder.depends_on.items():
                add(key, entry)
        return found


def choose(
    old: OldCluster, only: Sequence[str], present: Collection[Key], refused: Mapping[Key, str], again: bool
) -> Choice:
    """Decides which of a cluster's Kustomizations become addons.

    With `again`, those that are `present` are taken too. Choosing a parent chooses its children.
    """
    choice = Choice(old, present, skipped=[] if only else list(old.skipped))
    for unit in old.units.values():
        if only and not any(_matches(each.key, glob) for each in (unit, *unit.ancestors) for glob in only):
            continue
        subject, there = f"Kustomization {unit.key}", unit.key in present
        reason = unit.obstacle or refused.get(unit.key) or ("" if unit.items else "it applies nothing")
        if there and not again:
            choice.skipped.append(Skip(subject, "the fleet has it already", unit.mark))
        elif reason:
            choice.skipped.append(Skip(subject, reason, unit.mark))
        elif unit.markers and not (there or unit.key.name in only or str(unit.key) in only):
            choice.skipped.append(Skip(subject, _MARKED, unit.markers[0]))
        else:
            choice.taken.append(unit)
            reason = f"the version in {unit.key} is imported, but no longer updated"
            choice.skipped += [Skip("An image automation marker", reason, mark) for mark in unit.markers]
    for unit in [unit for unit in choice.taken if not choice.contents(unit)]:
        choice.taken.remove(unit)
        choice.replaced.append(unit)
    return choice


def check_globs(only: Sequence[str], clusters: Iterable[OldCluster]) -> None:
    """Raises if one of the `--only` globs matches no Kustomization."""
    keys = [key for cluster in clusters for key in cluster.units]
    for glob in only:
        if not any(_matches(key, glob) for key in keys):
            hint = suggest(glob, {key.name for key in keys}, "" if keys else "check --cluster-path")
            raise InputError(f"no Kustomization matches '{glob}'", hint=hint)


def _matches(key: Key, glob: str) -> bool:
    return fnmatchcase(str(key) if "/" in glob else key.name, glob)
