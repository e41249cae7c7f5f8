"""Which of an addon's objects Helm and Flux delete when the addon changes or goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from stackgen.base.tree import dig
from stackgen.deep.content.contents import Contents, Item, Kind
from stackgen.model.flux_names import is_release, namespace_for, release_name
from stackgen.model.plan import Identity, Object


class Deletion(NamedTuple):
    identity: Identity
    item: Item
    with_owner: bool  # by an uninstall, and not by an upgrade


class Fates(NamedTuple):
    """One addon's objects before and after a change."""

    old: Contents
    new: Contents
    scoped: Set[Kind]  # the custom kinds that have no namespace
    pruned: Callable[[Identity], bool]  # tells if the addon's Kustomization prunes one of its own objects
    deleted: bool  # that Kustomization is deleted, and takes its objects along

    def deletions(self) -> Iterator[Deletion]:
        """Yields the objects that are deleted. Of an owner that can't be seen any more, none are."""
        staying = {
            (item.owner, item.identity(self.scoped), item.remote)
            for item in self.new.items
            if item.via != "crds" and not item.is_hook
        }
        going: set[str] = set()
        for item in self.old.items:  # an owner comes before what it makes
            identity = item.identity(self.scoped)
            with_owner = self._is_uninstalled(item.owner, going) if item.owner else self.deleted
            leaves = (item.owner, identity, item.remote) not in staying and self._prunes(item.owner)
            kept = is_surely_kept(item, self.old)
            if (with_owner or leaves) and not kept and (item.owner or self.pruned(identity)):
                going.add(str(item.identity()))
                yield Deletion(identity, item, with_owner)

    def _is_uninstalled(self, owner: str, going: Set[str]) -> bool:
        was, now = self.old.owners[owner], self.new.owners.get(owner)
        if owner in going:
            return not _leaves_its_objects(was)
        return bool(now and is_release(was) and (_names(was) != _names(now) or self.renames_chart(owner)))

    def renames_chart(self, owner: str) -> bool:
        """Tells whether a release gets a chart of another name, for which Flux uninstalls it."""
        was, now = self.old.chart_names.get(owner), self.new.chart_names.get(owner)
        strategy = dig(self.new.owners.get(owner), "spec", "upgrade", "chartNameChangeStrategy")
        return bool(was and now and was != now and strategy != "InPlaceUpdate")

    def _prunes(self, owner: str) -> bool:
        if owner in self.new.unseen:
            return False
        now = self.new.owners.get(owner)
        return not owner or bool(now and (is_release(now) or dig(now, "spec", "prune")))


def _names(release: Object) -> tuple[str, ...]:
    return release_name(release), *(namespace_for(release, f"{x}Namespace") for x in ("target", "storage"))


def _leaves_its_objects(owner: Object) -> bool:
    policy = dig(owner, "spec", "deletionPolicy") or "MirrorPrune"
    orphans = policy == "Orphan" or (policy == "MirrorPrune" and not dig(owner, "spec", "prune"))
    return bool(dig(owner, "spec", "suspend")) or (orphans and not is_release(owner))


def has_keep_policy(data: Object) -> bool:
    return bool(dig(data, "metadata", "annotations", "helm.sh/resource-policy") == "keep")


def is_kept(item: Item) -> bool:
    """Tells whether an object outlives its place in a chart, a source or the manifests."""
    by_helm = item.via == "crds" or item.is_hook or (item.via == "chart" and has_keep_policy(item.data))
    return by_helm or _flux_says(item, "prune") == "disabled"


def is_surely_kept(item: Item, contents: Contents) -> bool:
    """Tells whether an object is kept, and not only by an annotation that a pause may have held back."""
    suspended = dig(contents.owners.get(item.owner), "spec", "suspend")
    paused = suspended or _flux_says(item, "reconcile") == "disabled"
    return is_kept(item) and (item.via == "crds" or item.is_hook or not paused)


def is_forced(item: Item, contents: Contents) -> bool:
    """Tells whether Flux deletes the object and makes it again when an immutable field changes.

    Helm's `force` only replaces it in place, which the API server refuses all the same.
    """
    forces = dig(contents.owners.get(item.owner), "spec", "force") if item.owner else contents.forces
    return not item.by_helm and bool(forces or _flux_says(item, "force") == "enabled")


def _flux_says(item: Item, key: str) -> str:
    name = f"kustomize.toolkit.fluxcd.io/{key}"
    found = (dig(item.data, "metadata", part, name) for part in ("annotations", "labels"))
    return "" if item.by_helm else str(next(filter(None, found), "")).lower()
