"""What a cluster's folder holds, as far as a rollout must know: which version of each addon."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.model.layout import DIGEST
from stackgen.output.state.cluster_state import AddonState, ClusterState

OWN = "*"
"""This stands for the files that belong to no addon, such as sync.yaml."""
_OF_SOURCE = re.compile(rf'kind: (?:Git|OCI)Repository|{DIGEST}: "?[0-9a-f]{{16}}"?')


class Version(NamedTuple):
    id: Hashable  # the same if and only if the addon's Kustomization and files are
    waits_on_hub: frozenset[str] = frozenset()

    def without_source(self) -> str:
        """Returns what is equal for an addon from git and the same one from a registry."""
        return _OF_SOURCE.sub("", repr(self.id))


@dataclass(frozen=True, eq=False, kw_only=True)
class Content:
    """A spoke's content has the management addons that it uses, and its hub's has none of them."""

    folder: str
    state: ClusterState  # as it is stored, but with those addons
    read_versions: Callable[[], Mapping[str, Version]]
    sources: Mapping[str, Content] = field(default_factory=dict)  # of the addons that come from elsewhere
    flaw: str | None = None  # why it must not be delivered

    @property
    def addons(self) -> dict[str, AddonState]:
        return self.state["addons"]

    @cached_property
    def versions(self) -> Mapping[str, Version]:
        """These are by addon, with OWN. Reading them costs more than the state does."""
        return self.read_versions()

    def needs(self, addon: str) -> set[str]:
        """Returns all that an addon's Kustomization waits for, directly or not."""
        source, found = self.sources.get(addon, self), [addon]
        for name in found:
            facts = source.addons[name]
            direct = (*facts.get("dependsOn", ()), *facts.get("after", ()))
            found += [x for x in dict.fromkeys(direct) if x in source.addons and x not in found]
        return {*found[1:], *(source.versions[addon].waits_on_hub if "uses" in source.state else ())}


def version_of(content: Content | None, addon: str) -> Hashable:
    return found.id if content and (found := content.versions.get(addon)) else None


def changed(old: Content | None, new: Content | None) -> set[str]:
    """Returns the addons that come, go or change, and OWN if the other files do."""
    if old is new:
        return set()
    before, after = old.versions if old else {}, new.versions if new else {}
    both = before.keys() & after.keys()
    return (before.keys() ^ after.keys()) | {name for name in both if before[name].id != after[name].id}


def mixed(base: Content, sources: Mapping[str, Content]) -> Content:
    """Returns `base` with some addons as other contents have them, or without those that they lack."""
    sources = {name: x for name, x in sources.items() if version_of(x, name) != version_of(base, name)}
    if not sources:
        return base
    addons = {name: facts for name, facts in base.addons.items() if name not in sources}
    addons |= {name: source.addons[name] for name, source in sources.items() if name in source.addons}
    versions = {name: sources.get(name, base).versions[name] for name in (*addons, OWN)}

    def content(flaw: str | None) -> Content:
        return Content(
            folder=base.folder,
            state={**base.state, "addons": dict(sorted(addons.items()))},
            read_versions=lambda: versions,
            sources={name: sources.get(name, base) for name in addons},
            flaw=flaw,
        )

    return content(base.flaw or next(_flaws(content(None), base, sources), None))


def _flaws(content: Content, base: Content, sources: Mapping[str, Content]) -> Iterator[str]:
    for name, source in sources.items():
        if source.flaw:
            yield source.flaw
        if source.folder != base.folder or any(
            source.state.get(x) != base.state.get(x) for x in ("root", "oci")
        ):
            yield f"{name} differs from the rest of the cluster in its hub, its root or its kind of source"
        if (name in source.addons) != (name in base.addons) and "serves" in (source.addons | base.addons)[
            name
        ]:
            yield f"{name} is a management addon, which comes and goes only with its release"
    needs = {name: content.needs(name) for name in content.addons}
    for name, others in needs.items():
        yield from (f"{name} depends on {x}, which would be missing" for x in sorted(others - needs.keys()))
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield f"{' and '.join(sorted(set(error.args[1])))} would wait for each other"
    owners: dict[tuple[str, str], str] = {}
    for name, facts in content.addons.items():
        for thing in owned_by(facts):
            other = owners.setdefault(thing, name)
            if content.sources[other] is not content.sources[name]:
                yield f"{thing[1]} would be owned by both {other} and {name}"


def owned_by(addon: AddonState) -> Iterator[tuple[str, str]]:
    """Yields the objects and Helm releases of an addon, each with the kubeconfig that leads there."""
    yield "", f"Kustomization {addon['kustomization']}"
    yield from (("", f"Kustomization {name}") for name in addon.get("nested", ()))
    for name, release in addon.get("releases", {}).items():
        yield "", f"HelmRelease {name}"
        yield release.get("remote", ""), f"the release {release['storageNamespace']}/{release['name']}"
    side = addon.get("remote") or dig(addon, "nested", addon.get("appliedBy", ""), "remote")
    yield from ((side or "", text.partition("/")[2].replace("//", "/")) for text in addon.get("objects", ()))
