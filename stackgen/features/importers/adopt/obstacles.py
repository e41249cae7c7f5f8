"""What a person must mend before a hand-over can go on."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.features.importers.adopt.evidence import Seen, owner_of
from stackgen.features.importers.adopt.handover import Handover
from stackgen.features.importers.adopt.moves import is_protected
from stackgen.features.importers.adopt.step import Step
from stackgen.features.importers.flux.old import dependencies
from stackgen.model.flux_versions import OLDEST, dotted
from stackgen.model.plan import identify


def obstacle(handover: Handover, seen: Seen) -> Step | None:
    old = handover.old
    if not seen.bootstrap:
        advice = f"check --cluster-path, and the context '{handover.built.plan.cluster.context}'"
        return Step("mend", f"the cluster has no Kustomization that applies {old.path or '.'}", [advice])
    if not handover.built.rendered.addons:
        return Step("mend", "the fleet has no addon for this cluster", ["run `stackgen import flux` first"])
    if (version := old.bootstrap.version) and version < OLDEST:
        return Step("mend", f"upgrade Flux from {dotted(version)} to {dotted(OLDEST)} first")
    checks = {
        "a suspended parent can't let go of these; resume it, and import again": _frozen,
        "these are gone from the checkout, and Flux would uninstall them; restore them": _deleted,
        "these wait for a parent that will go; make them wait for its children": _stranded,
        "the fleet does not apply what the old repository does; edit it, or import anew": _differences,
    }
    for message, check in checks.items():
        if found := list(check(handover, seen)):
            return Step("mend", message, found)
    return None


def _frozen(handover: Handover, seen: Seen) -> Iterator[str]:
    for unit in handover.old.units.values():
        if unit.suspended_by and unit.key in seen.kustomizations and unit.key in handover.choice.moved:
            yield f"{unit.key}, under {unit.suspended_by.key}"


def _deleted(handover: Handover, seen: Seen) -> Iterator[str]:
    """Yields the addons' Kustomizations that an old owner still has, though its files no longer do."""
    owners = {seen.key(unit) for unit in handover.old.units.values()}
    for key in sorted(set(handover.choice.present) - handover.old.units.keys()):
        data = seen.kustomizations.get(key)
        if data and not is_protected(data) and owner_of(data["metadata"]) in owners:
            yield str(identify(data))


def _stranded(handover: Handover, seen: Seen) -> Iterator[str]:
    """Yields the dependants of replaced parents that the import could not see, as in other repositories."""
    replaced = {unit.key for unit in handover.choice.replaced}
    for key in sorted(seen.kustomizations.keys() - handover.choice.moved):
        for parent in sorted(replaced & dependencies(seen.kustomizations[key]).keys()):
            yield f"{key} waits for {parent}"


def _differences(handover: Handover, seen: Seen) -> Iterator[str]:
    """Yields the differences, except in what the fleet runs already and so is free to change."""
    for owner, subject, message in handover.comparison.differences:
        if not (seen.is_taken_over(owner, handover.root) if owner else handover.root in seen.kustomizations):
            yield f"{subject}: {message}"
