"""What each cluster has been given, commit by commit."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.git import log, queries, remote_branches
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.model.files import FileTree
from stackgen.model.fleet import Fleet
from stackgen.model.layout import STATE_FILE, cluster_in
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state


@dataclass
class Past:
    """A cluster's versions are numbered backwards: 0 is what it has been given last."""

    checkout: Checkout
    source: str  # in words
    versions: dict[str, list[log.FileChange]]  # by cluster, the changes to its state file
    is_cut_off: bool  # the clone lacks the oldest commits
    _states: dict[str, ClusterState | None] = field(default_factory=dict)

    def state(self, cluster: str, number: int) -> ClusterState | None:
        """Returns none if the cluster was not there, or its state file was damaged."""
        change = next(iter(self.versions[cluster][number:]), None)
        if not change or not change.blob:
            return None
        if change.blob not in self._states:
            content = self.checkout.read_object(change.blob) or b""
            self._states[change.blob] = parse_cluster_state(content, change.path)
        return self._states[change.blob]

    def digest(self, cluster: str, addon: str, number: int) -> str | None:
        return dig(self.state(cluster, number), "addons", addon, "digest") or None

    def before(self, cluster: str, addon: str, number: int) -> int:
        """Returns the next older version in which an addon differs, or is absent."""
        digest = self.digest(cluster, addon, number)
        others = range(number + 1, len(self.versions[cluster]))
        return next((x for x in others if self.digest(cluster, addon, x) != digest), others.stop)

    def number_of(self, cluster: str, addon: str, digest: str) -> int | None:
        """Returns the newest version in which an addon has this digest."""
        numbers = range(len(self.versions[cluster]))
        return next((x for x in numbers if self.digest(cluster, addon, x) == digest), None)

    def files(self, cluster: str, number: int) -> FileTree:
        change, state = self.versions[cluster][number], self.state(cluster, number)
        folder = f"{change.commit}:{posixpath.dirname(change.path)}"
        found = (
            (path, self.checkout.read_object(f"{folder}/{path}"))
            for path in (state["files"] if state else ())
        )
        return {path: content for path, content in found if content is not None}


@contextmanager
def reading_past(fleet: Fleet, output: Path) -> Iterator[Past]:
    """Reads the output's history at HEAD; with every change in waves, that of the clusters' branches."""
    checkout = find_checkout(output)
    if not checkout or not (head := checkout.commit_id()):
        raise InputError("the output is in no commit", hint="run `stackgen render --commit`")
    revisions, source, prefix = [head], f"the output committed in {head[:8]}", checkout.relative(output)
    if fleet.rollout.is_staged:
        tips = remote_branches.fetch_tips(checkout, "what the clusters have been given is on origin").values()
        revisions, source = [tip.commit for tip in tips], "what the waves have delivered"
        prefix = f"{fleet.repository.path}/".removeprefix("./")
    versions: dict[str, list[log.FileChange]] = {}
    for change in log.file_changes(checkout, revisions, prefix, STATE_FILE) if revisions else ():
        listed = versions.setdefault(cluster_in(posixpath.dirname(change.path)), [])
        if listed and listed[-1].commit == change.commit:  # a spoke has changed its hub
            listed[-1] = change if change.blob else listed[-1]
        else:
            listed.append(change)
    with closing(checkout):
        yield Past(checkout, source, versions, queries.is_shallow(checkout))
