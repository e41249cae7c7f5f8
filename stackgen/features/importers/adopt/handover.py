"""One cluster's hand-over, as the old checkout and the fleet have it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from stackgen.base.errors import InputError
from stackgen.compiler.pipeline import Compiled
from stackgen.features.importers.adopt.moves import Stages, below, stages
from stackgen.features.importers.adopt.patches import Edits, installed, patch_path, patches_of
from stackgen.features.importers.flux.artifact import Artifact
from stackgen.features.importers.flux.build import Kustomize, overlaid
from stackgen.features.importers.flux.choice import Choice, choose
from stackgen.features.importers.flux.compare import Comparison, compare
from stackgen.features.importers.flux.layout import Tree
from stackgen.features.importers.flux.old import Key, OldCluster, Unit, dependencies

Follow = Callable[[Mapping[str, bytes]], OldCluster]
"""A function that reads one cluster from these files of the old repository."""


@dataclass(kw_only=True)
class Handover:
    choice: Choice
    built: Compiled
    comparison: Comparison
    follow: Follow
    patches: bytes  # the content of its patch file
    repairs: Edits  # for a kustomization that does not list that file, or the files of its folder
    stages: Stages

    @classmethod
    def read(
        cls, old: OldCluster, built: Compiled, files: Mapping[str, bytes], follow: Follow, run: Kustomize
    ) -> Handover:
        """Works out what moves. `old` is the cluster without adopt's patches, and `files` has them."""
        _check_alone(old)
        choice = _imported(old, built)
        comparison = compare(choice, built, run, whole=False)
        patches = files.get(patch_path(old), b"")
        listing = installed(old, patches, old.repository) if patches else {}
        patched = follow(edited(old.repository, listing)) if patches else old
        repairs = {x: text for x, text in listing.items() if _lines(text) != _lines(files.get(x))}
        found = stages(choice, comparison, patched)
        return cls(
            choice=choice,
            built=built,
            comparison=comparison,
            follow=follow,
            patches=patches,
            repairs=repairs,
            stages=found,
        )

    @property
    def old(self) -> OldCluster:
        return self.choice.old

    @property
    def root(self) -> Key:
        """The fleet's root Kustomization."""
        return Key.of(self.built.rendered.sync[1])

    def staying(self) -> list[Unit]:
        """Returns the old Kustomizations that go on reading the old repository, the bootstrap first."""
        gone = {unit for move in self.stages if move.unit for unit in below(move.unit)}
        return [unit for unit in self.old.units.values() if unit.build and unit not in gone]

    def listing_files(self) -> Iterator[str]:
        """Yields the files in which the owners that stay have what leaves them."""
        staying = self.staying()
        moves = (move for move in self.stages if move.owner in staying)
        return (move.owner.places[move.item.file] for move in moves if move.item.file in move.owner.places)

    def edits(self, wanted: Stages) -> Edits:
        """Returns the edits that take the objects to these stages, once kustomize has shown that they do."""
        old, patches = self.old, patches_of(self.old, wanted)
        edits = installed(old, patches, old.repository)
        if patches and patches != self.patches:
            patched = self.follow(edited(old.repository, edits))
            found = {
                (x.owner, x.identity): y for x, y in stages(self.choice, self.comparison, patched).items()
            }
            meant = {(x.owner, x.identity): y for x, y in wanted.items() if x.owner.key in patched.units}
            for owner, identity in (
                x for x in found if x[0].key in patched.units and found[x] != meant.get(x)
            ):
                raise InputError(
                    f"no patch of {owner.key} selects just {identity}",
                    owner.mark,
                    "give the object its final name and namespace in its own file; nothing was written",
                )
        return edits


def edited(files: Mapping[str, bytes], edits: Edits) -> Mapping[str, bytes]:
    """Returns a view of the files with these edits."""
    both = overlaid(files, {path: content for path, content in edits.items() if content is not None})
    return Artifact(both, {path: path for path in both if edits.get(path, b"") is not None})


def _lines(content: bytes | None) -> list[bytes]:
    return (content or b"").splitlines()


def _imported(old: OldCluster, built: Compiled) -> Choice:
    """Chooses the Kustomizations that the fleet has, and the parents that are left with nothing to do."""
    addons = [addon.kustomization for addon in built.rendered.addons.values()]
    present = {Key.of(data) for data in addons}
    awaited = {key for data in addons for key in dependencies(data)}
    refused = dict.fromkeys(awaited - present, "an addon waits for it")
    while True:
        choice = choose(old, (), present, refused, again=True)
        if not (absent := [unit.key for unit in choice.taken if unit.key not in present]):
            return choice
        refused |= dict.fromkeys(absent, "the fleet does not have it")


def _check_alone(old: OldCluster) -> None:
    """Raises if another kustomization includes the cluster's folder, since it would get the patches too."""
    tree, folder = Tree(old.repository), old.path or "."
    for path in old.repository:
        other = path.rpartition("/")[0] or "."
        if tree.find(other) == path and any(entry == folder for _, _, entry in tree.entries(other)):
            raise InputError(
                f"{path} includes {folder}, so another cluster could lose what this one hands over",
                hint="move what both use into a folder of its own",
            )
