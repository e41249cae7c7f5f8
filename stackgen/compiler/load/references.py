"""Every stack, addon and release that the inputs name must exist."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from stackgen.base.errors import Problems, suggest
from stackgen.base.tree import Map, dig
from stackgen.compiler.load.layer import defines
from stackgen.model.fleet import Layer, Stack
from stackgen.model.inputs.removals import Consent


def check_references(
    layers: Iterable[Layer], stacks: Sequence[Stack], documents: Sequence[Map | None], *, complete: bool
) -> None:
    """Adds to each layer's problems the stacks and addons that it names and nothing defines.

    Unless the inputs were read `complete`, addons are not checked: one may be defined in the rest.
    """
    in_stacks = [_addons(each.document) for stack in stacks for each in stack.lineage]
    above = [*map(_addons, documents)]
    known = {name for addons in in_stacks for name in addons}
    known |= {name for addons in above for name, node in addons.items() if defines(node)}
    families = {
        name for addons in (*in_stacks, *above) for name, x in addons.items() if dig(x, "each") is not None
    }
    complete &= not any(stack.layer.problems and not stack.document for stack in stacks)
    names = {stack.name for stack in stacks}
    for layer in layers:
        _check_layer(layer, names, known if complete else None, families)


def check_settings(stack: Stack, problems: Problems) -> None:
    """Reports a stack's settings for an addon that neither it nor one of its bases defines."""
    below = {name: addon for base in stack.bases for name, addon in base.layer.addons.items()}
    parts = (pair for each in stack.lineage for pair in each.layer.addons.items())
    prefixes = tuple(f"{name}-" for name, addon in parts if "each" in addon.settings)
    if any(Problems(base.layer.problems).spoils_all for base in stack.bases):
        return
    for name, addon in stack.layer.addons.items():
        if not (addon.defines or name in below or name.startswith(prefixes)):
            hint = suggest(name, below, "give it a chart, a source or manifests, or remove these settings")
            problems.error(f"no base of '{stack.name}' has an addon '{name}'", addon.mark, hint, name)


def warn_of_unknown_releases(
    consents: Iterable[Consent], releases: Mapping[str, Collection[str]], problems: Problems
) -> None:
    for consent in consents:
        stack, _, version = consent.release.partition("/")
        if consent.release and version not in releases.get(stack, ()):
            hint = "correct it, or delete the entry if its rollout is over"
            problems.warn(f"there is no release {consent.release}", consent.mark, hint)


def _addons(document: Map | None) -> Map:
    addons = dig(document, "addons")
    return addons if isinstance(addons, Map) else Map()


def _check_layer(layer: Layer, stacks: set[str], addons: set[str] | None, families: set[str]) -> None:
    """Adds a layer's unknown stacks and addons to its problems.

    Any instance of the `families` passes: which exist is known only once a cluster's expressions are.
    """
    problems = Problems(layer.problems)
    for name, entry in layer.stacks.items() if isinstance(layer.stacks, dict) else ():
        if name not in stacks:
            hint = suggest(
                name, stacks, f"create stacks/{name}/stack.yaml; if it is in a catalog, run `stackgen update`"
            )
            problems.error(f"there is no stack '{name}'", getattr(entry, "mark", layer.mark), hint)
    for name, addon in layer.addons.items():
        if addons is not None and name not in addons and not any(name.startswith(f"{x}-") for x in families):
            hint = suggest(name, addons, "give it a chart, a source or manifests, or remove these settings")
            problems.error(f"nothing defines an addon '{name}'", addon.mark, hint, name)
    layer.problems = problems
