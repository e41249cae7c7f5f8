"""Clusters' states in git, for when the output has lost them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from stackgen.adapters.git import log, queries
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.notes import read_note, write_note
from stackgen.adapters.git.trees import folders_in_tree
from stackgen.model.layout import SPOKES_FOLDER, SPOKES_MARKER, STATE_FILE, SYNC_FILE, folder_of, hub_of

_CONSENTED = "stackgen-removed"


class History:
    """The output in the commits up to one revision. Outside a checkout there is none.

    Clusters go by their folders here, and a state is the bytes of a state file.
    """

    def __init__(self, checkout: Checkout | None, prefix: str, revision: str = "HEAD") -> None:
        self._checkout = checkout
        self._prefix = prefix
        self._revision = revision

    @classmethod
    def of(cls, output: Path) -> History:
        """Returns the history of an output folder up to HEAD."""
        checkout = find_checkout(output)
        return cls(checkout, checkout.relative(output) if checkout else "")

    @cached_property
    def _commit(self) -> str | None:
        return self._checkout.commit_id(self._revision) if self._checkout else None

    def folders(self, revision: str | None = None) -> list[str]:
        """Lists the folders in the output, by default at this history's revision."""
        checkout = self._checkout
        if not checkout or not self._commit:
            return []
        tops = folders_in_tree(checkout, f"{revision or self._revision}:{self._prefix}")
        marked = checkout.read_blobs(f"{tree}:{SPOKES_MARKER}" for tree in tops.values())
        hubs = {name: tree for name, tree in tops.items() if f"{tree}:{SPOKES_MARKER}" in marked}
        spokes = (
            folder_of(name, hub)
            for hub, tree in hubs.items()
            for name in folders_in_tree(checkout, f"{tree}:{SPOKES_FOLDER}")
        )
        return [*tops, *spokes]

    def committed(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Returns each cluster's state at the revision."""
        return self._read(dict.fromkeys(clusters, self._revision))

    def staged(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Returns each cluster's state in the index."""
        return self._read(dict.fromkeys(clusters, ""))

    def last_committed(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Returns each cluster's state at the revision, or else just before the commit that deleted it."""
        wanted = set(clusters)
        found = self.committed(wanted)
        deleted = {name: self._deletions.get(name) for name in wanted - found.keys()}
        return found | self._read({name: f"{commit}^" for name, commit in deleted.items() if commit})

    def swept_away(self, clusters: Iterable[str]) -> dict[str, bytes]:
        """Returns the last states of other folders that were deleted in one commit with these clusters'.

        That is a hub's spokes, or all folders if the whole output went.
        """
        wanted = set(clusters)
        wanted -= self.committed(wanted).keys()
        deleted = {(name, self._deletions[name]) for name in wanted if name in self._deletions}
        if not deleted:
            return {}
        commits = set() if self._committed_at(self._revision) else {commit for _, commit in deleted}
        emptied = {commit for commit in commits if not self._committed_at(commit)}
        kept = wanted.union(self.folders())
        gone = {
            name: f"{commit}^"
            for name, commit in self._deletions.items()
            if name not in kept and (commit in emptied or (hub_of(name), commit) in deleted)
        }
        return self._read(gone)

    def _committed_at(self, revision: str) -> dict[str, bytes]:
        return self._read(dict.fromkeys(self.folders(revision), revision))

    @cached_property
    def _deletions(self) -> dict[str, str]:
        if not self._checkout or not self._commit:
            return {}
        return log.deleting_commits(self._checkout, self._revision, self._prefix, STATE_FILE)

    def may_hide_output(self) -> bool:
        """Tells whether the revision has no output, and the clone leaves out commits that may have some."""
        if not self._checkout or not self._commit or not log.is_cut_off(self._checkout, self._revision):
            return False
        return not self._checkout.read_blobs(
            f"{self._revision}:{self._prefix}{folder}/{SYNC_FILE}" for folder in self.folders()
        )

    def is_ignored(self) -> bool:
        """Tells whether git ignores the output."""
        path = f"{self._prefix}cluster/{SYNC_FILE}"
        return bool(self._checkout and queries.is_ignored(self._checkout, path))

    def earlier(self, cluster: str) -> list[bytes]:
        """Returns the last few committed versions of a cluster's state, newest first."""
        if not self._checkout or not self._commit:
            return []
        path = f"{self._prefix}{cluster}/{STATE_FILE}"
        commits = log.last_commits(self._checkout, self._revision, path, 10)
        return list(self._checkout.read_blobs(f"{commit}:{path}" for commit in commits).values())

    def note_removed(self, clusters: list[str]) -> None:
        """Keeps the consent to remove clusters until the removal is committed. It lapses when HEAD moves."""
        if self._checkout and self._commit and clusters:
            tokens = {*map(self._token, clusters), self._token("")}
            earlier = self._consented if self._token("") in self._consented else ()  # at this HEAD
            write_note(self._checkout.git_folder / _CONSENTED, sorted(tokens.union(earlier)))

    def was_removed(self, cluster: str) -> bool:
        """Tells whether a render has removed the cluster with consent since the last commit."""
        return self._token(cluster) in self._consented

    @cached_property
    def _consented(self) -> set[str]:
        return set(read_note(self._checkout.git_folder / _CONSENTED)) if self._checkout else set()

    def _token(self, cluster: str) -> str:
        return hashlib.sha256(f"{self._commit}:{self._prefix}{cluster}".encode(errors="replace")).hexdigest()

    def _read(self, revisions: dict[str, str]) -> dict[str, bytes]:
        if not revisions or not self._checkout:
            return {}
        names = {
            f"{revision}:{self._prefix}{name}/{STATE_FILE}": name for name, revision in revisions.items()
        }
        return {names[name]: content for name, content in self._checkout.read_blobs(names).items()}
