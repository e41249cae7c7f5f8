"""The commits of the output, and what each holds for each cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from stackgen.model.fleet_rollout import Edition
from stackgen.output.staged.content import Content, changed, mixed, version_of


class Outputs(ABC):
    def __init__(self, commits: Sequence[str]) -> None:
        """`commits` are those that changed the output, oldest first."""
        self.commits = commits
        self._editions: dict[tuple[str, Edition], Content | None] = {}

    @property
    def tip(self) -> str:
        return self.commits[-1]

    @abstractmethod
    def position(self, commit: str) -> float:
        """Returns a number that is higher for a newer commit, and lowest for ADOPTED."""

    @abstractmethod
    def stored(self, cluster: str, commit: str) -> Content | None:
        """Returns a cluster's content in a commit, or None if it has no folder there."""

    @abstractmethod
    def differing(self, old: str, new: str) -> set[str]:
        """Returns the clusters whose folders differ between two commits. From ADOPTED, that is all."""

    @abstractmethod
    def unrendered(self, commit: str) -> list[str]:
        """Returns the clusters whose output in a commit is behind a later wave's. No wave takes it then."""

    @abstractmethod
    def read_ahead(self, wanted: Iterable[tuple[str, Edition]], *, versions: bool) -> None:
        """Is told of the clusters' contents that are needed next, and whether their `versions` are."""

    @cached_property
    def whole_tip(self) -> str:
        """This is the newest commit that a wave may take."""
        return next((x for x in reversed(self.commits) if not self.unrendered(x)), self.commits[0])

    def newest(self, commits: Iterable[str]) -> str:
        return max(commits, key=self.position)

    def is_older(self, one: str, other: str) -> bool:
        return self.position(one) < self.position(other)

    def between(self, old: str, new: str) -> Sequence[str]:
        """Returns the commits that lie between two, without those."""
        start = bisect_right(self.commits, self.position(old), key=self.position)
        return self.commits[start : bisect_left(self.commits, self.position(new), key=self.position)]

    def forward(self, have: Edition, goal: Edition) -> Edition:
        """Returns the edition that has each addon from whichever of two is newer for it."""
        addons = (name for name, _ in (*have.pinned, *goal.pinned))
        pins = {name: self.newest((have.settled.of(name), goal.of(name))) for name in addons}
        return Edition(self.newest((have.commit, goal.commit))).pin(pins)

    def content(self, cluster: str, edition: Edition) -> Content | None:
        if (cluster, edition) not in self._editions:
            base = self.stored(cluster, edition.commit)
            others = ((a, self.stored(cluster, c)) for a, c in (*edition.pinned, *edition.leaving))
            self._editions[cluster, edition] = base and mixed(base, {a: x for a, x in others if x})
        return self._editions[cluster, edition]

    def changed(self, cluster: str, old: Edition, new: Edition) -> set[str]:
        """Returns the addons that differ for a cluster, once any removals are through."""
        if old.settled == new.settled:
            return set()
        return changed(self.content(cluster, old.settled), self.content(cluster, new.settled))

    def version(self, cluster: str, commit: str, addon: str) -> Hashable:
        return version_of(self.stored(cluster, commit), addon)

    def differs_only_in_source(self, cluster: str, addon: str, one: str, other: str) -> bool:
        """Tells whether an addon is the same in two commits, between which the kind of source changes."""
        sides = [self.stored(cluster, commit) for commit in (one, other)]
        versions = [x.versions.get(addon) for x in sides if x]
        kinds = {"oci" in x.state for x in sides if x}
        return len(kinds) == 2 and all(versions) and len({x.without_source() for x in versions if x}) == 1

    def flaw(self, cluster: str, edition: Edition) -> str | None:
        return content.flaw if (content := self.content(cluster, edition)) else None
