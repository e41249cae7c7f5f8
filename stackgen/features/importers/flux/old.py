"""One cluster of the old repository, as Flux applies it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from stackgen.base.errors import Mark
from stackgen.base.tree import dig, walk
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.bootstrap import Bootstrap, source_of
from stackgen.features.importers.flux.build import Build, Item
from stackgen.model import layout
from stackgen.model.plan import Identity, Object, identify


class Key(NamedTuple):
    """The namespace and name of a Kustomization."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @classmethod
    def of(cls, data: Object) -> Key:
        return cls(*identify(data)[2:])


class Skip(NamedTuple):
    """Something that stays in the old repository, and why."""

    subject: str
    reason: str
    mark: Mark | None = None


@dataclass(eq=False, kw_only=True)
class Unit:
    """A Flux Kustomization."""

    data: Object
    listed: Identity  # its name in the parent's build, before any substitution
    parent: Unit | None
    mark: Mark | None
    build: Build | None = None
    items: list[Item] = field(default_factory=list)
    places: dict[str, str] = field(default_factory=dict)  # from its source's paths to the repository's
    obstacle: str = ""  # why it can't be imported
    foreign: bool = False  # it reads another repository
    heading: list[str] = field(default_factory=list)  # the comments above it
    children: list[Unit] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return Key.of(self.data)

    @property
    def spec(self) -> Object:
        spec = self.data.get("spec")
        return spec if isinstance(spec, dict) else {}

    @property
    def reads_in_place(self) -> bool:
        """Tells whether its paths are the repository's, and not those of a generated artifact."""
        return bool(dig(self.spec, "sourceRef", "kind") != "ExternalArtifact")

    @property
    def ancestors(self) -> list[Unit]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def suspended_by(self) -> Unit | None:
        """Returns the suspended Kustomization above it, which does not apply it."""
        return next((each for each in self.ancestors if each.spec.get("suspend")), None)

    @property
    def checked(self) -> set[Key]:
        """Returns the Kustomizations among its `healthChecks`."""
        checks = [] if self.spec.get("wait") else maps(self.spec.get("healthChecks"))
        named = (each for each in checks if each.get("kind") == "Kustomization")
        return {Key(str(x.get("namespace") or self.key.namespace), str(x.get("name"))) for x in named}

    @property
    def depends_on(self) -> dict[Key, Object]:
        return dependencies(self.data)

    @property
    def is_released(self) -> bool:
        """Tells whether its old owner can drop it without deleting it."""
        sections = ("labels", "annotations")
        return any(dig(self.data, "metadata", key, layout.PRUNE) == "disabled" for key in sections)


@dataclass(kw_only=True)
class OldCluster:
    name: str
    path: str
    bootstrap: Bootstrap
    root: Unit  # made up, to take over the objects that lie loose in the cluster's folder
    repository: Mapping[str, bytes]
    units: dict[Key, Unit] = field(default_factory=dict)  # parents first
    skipped: list[Skip] = field(default_factory=list)  # what is no Kustomization

    def objects(self) -> Iterator[Object]:
        return (item.data for unit in self.units.values() for item in unit.items)

    def settings(self) -> dict[Identity, tuple[Unit, Object]]:
        """Returns the ConfigMaps and Secrets found so far, each with the Kustomization that applies it."""
        return {
            identify(item.data): (unit, item.data)
            for unit in self.units.values()
            for item in unit.items
            if item.data["kind"] in ("ConfigMap", "Secret") and "kubeConfig" not in unit.spec
        }

    def find(self, identity: Identity) -> Object | None:
        found = (self.bootstrap.source, *self.objects())
        return next((data for data in found if identify(data) == identity), None)

    def owner_of(self, unit: Unit) -> Unit:
        return unit.parent or self.root

    @cached_property
    def users(self) -> Counter[Identity]:
        """The number of objects that name each source. Notifications don't count: they work without it."""
        named = (
            _sources(data) for data in self.objects() if not data["apiVersion"].startswith("notification.")
        )
        return Counter(source for sources in named for source in sources)


def files_read(old: OldCluster) -> dict[str, None]:
    """Returns the repository's files that a cluster's Kustomizations read, parents' first."""
    read = ((unit, path) for unit in old.units.values() if unit.build for path in unit.build.files)
    return dict.fromkeys(unit.places[path] for unit, path in read if path in unit.places)


def dependencies(kustomization: Object) -> dict[Key, Object]:
    """Returns the entries of a Kustomization's `dependsOn`, by the Kustomization that each names."""
    own = kustomization["metadata"].get("namespace") or ""
    entries = maps(dig(kustomization, "spec", "dependsOn"))
    return {Key(str(each.get("namespace") or own), str(each.get("name"))): each for each in entries}


def chart_reference(release: Object) -> Any:
    return dig(release, "spec", "chartRef") or dig(release, "spec", "chart", "spec", "sourceRef")


def _sources(holder: Object) -> set[Identity]:
    found = set()
    for _, node in walk(holder.get("spec")):
        if dig(node, "repository", "name"):  # an entry of `include`
            found.add(source_of({**node["repository"], "kind": "GitRepository"}, holder))
        elif dig(node, "kind") and dig(node, "name"):
            found.add(source_of(node, holder))
    return found
