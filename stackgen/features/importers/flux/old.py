"""One cluster of the old repository, as Flux applies it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stackgen.base.errors import Mark
from stackgen.base.tree import dig, walk
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.build import Build, Item
from stackgen.model import layout
from stackgen.model.plan import Identity, Object, identify

SOURCE_GROUP = "source.toolkit.fluxcd.io"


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
    places: dict[str, str] = field(default_factory=dict)  # from its source's paths to the repository's
    obstacle: str = ""  # why it can't be imported
    markers: list[Mark] = field(default_factory=list)  # of image automation
    children: list[Unit] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return Key.of(self.data)

    @property
    def spec(self) -> Object:
        spec = self.data.get("spec")
        return spec if isinstance(spec, dict) else {}

    @property
    def items(self) -> list[Item]:
        return self.build.items if self.build else []

    @property
    def reads_in_place(self) -> bool:
        """Tells whether its paths are the repository's, and not those of a generated artifact."""
        return bool(dig(self.spec, "sourceRef", "kind") != "ExternalArtifact")

    @property
    def ancestors(self) -> list[Unit]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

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
    bootstrap: Object  # the Kustomization that applies `path`; made up if the repository lacks it
    source: Object  # likewise, its source
    flux_version: str | None
    loose: list[Object] = field(default_factory=list)  # what the bootstrap applies, apart from Flux itself
    units: dict[Key, Unit] = field(default_factory=dict)  # parents first
    skipped: list[Skip] = field(default_factory=list)  # what is no Kustomization

    def objects(self) -> Iterator[Object]:
        yield from self.loose
        for unit in self.units.values():
            yield from (item.data for item in unit.items)

    def users_of(self, source: Identity) -> int:
        """Counts the objects that name a source. Notifications don't count, since they work without it."""
        return sum(
            any(_names(node, source, data) for _, node in walk(data.get("spec")))
            for data in self.objects()
            if not data["apiVersion"].startswith("notification.")
        )


def dependencies(kustomization: Object) -> dict[Key, Object]:
    """Returns the entries of a Kustomization's `dependsOn`, by the Kustomization that each names."""
    own = kustomization["metadata"].get("namespace") or ""
    entries = maps(dig(kustomization, "spec", "dependsOn"))
    return {Key(str(each.get("namespace") or own), str(each.get("name"))): each for each in entries}


def source_of(reference: Any, holder: Object) -> Identity:
    """Returns the source that a `sourceRef` in `holder` names, by default in the holder's namespace."""
    namespace = dig(reference, "namespace") or holder["metadata"].get("namespace") or ""
    return Identity(SOURCE_GROUP, str(dig(reference, "kind")), str(namespace), str(dig(reference, "name")))


def chart_reference(release: Object) -> Any:
    return dig(release, "spec", "chartRef") or dig(release, "spec", "chart", "spec", "sourceRef")


def _names(node: Any, source: Identity, holder: Object) -> bool:
    if not isinstance(node, dict):
        return False
    if "repository" in node and source.kind == "GitRepository":  # an entry of `include`
        return bool(dig(node, "repository", "name") == source.name)
    return node.get("name") == source.name and source_of(node, holder) == source
