"""What clusters should hold."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from stackgen.base.errors import ExternalError, Problems
from stackgen.model.fleet import Fleet
from stackgen.model.layout import hub_of
from stackgen.model.live import Expected
from stackgen.output.disk_folder import DiskFolder
from stackgen.output.state.cluster_state import ClusterState, expected_from
from stackgen.output.state.previous import read_cluster_state


class Holdings(Protocol):
    """The files that each cluster has been given."""

    def folder(self, cluster: str) -> str: ...

    def state(self, cluster: str) -> ClusterState | None: ...

    def read(self, cluster: str, path: str) -> bytes | None: ...


@dataclass(frozen=True)
class OnDisk:
    """The output in the working copy."""

    output: Path
    folders: Mapping[str, str]

    @classmethod
    def of(cls, fleet: Fleet, output: Path) -> OnDisk:
        return cls(output, {name: cluster.folder for name, cluster in fleet.clusters.items()})

    def folder(self, cluster: str) -> str:
        return self.folders.get(cluster, cluster)

    def state(self, cluster: str) -> ClusterState | None:
        return read_cluster_state(self.output, self.folder(cluster))

    def read(self, cluster: str, path: str) -> bytes | None:
        return DiskFolder(self.output, self.folder(cluster)).read(path)


class Expectations:
    def __init__(self, output: Path, holdings: Holdings) -> None:
        self.output = output
        self.holdings = holdings
        self._known: dict[str, Expected | None] = {}

    def of(self, cluster: str) -> Expected | None:
        """Return what a cluster should hold, or None if it has no output."""
        if cluster not in self._known:
            state, hub = self.holdings.state(cluster), hub_of(self.holdings.folder(cluster))
            expected = expected_from(cluster, state) if state else None
            if expected and hub and expected.uses:
                expected = expected.with_management(self.of(hub))
            self._known[cluster] = expected
        return self._known[cluster]


def delivered_to(fleet: Fleet, output: Path, warnings: Problems) -> tuple[Expectations, dict[str, list[str]]]:
    """Fetch what the clusters' branches hold under `scope: fleet`, and list the addons queued for each.

    In an outage of git, when people need a verdict most, it warns and takes what this clone saw last.
    """
    from stackgen.adapters.git.remote_branches import Owner
    from stackgen.output.staged.delivered import Delivered, checkout_of
    from stackgen.output.staged.store import Store

    checkout, owner = checkout_of(output), Owner(fleet.repository.branch, fleet.repository.path)
    with ExitStack() as stack:
        try:
            store = stack.enter_context(Store.open(checkout, owner))
        except ExternalError as error:
            if not (known := Store.last_known(stack.enter_context(closing(checkout)), owner)):
                raise
            hint = "the verdict goes by the clusters' branches as this clone last saw them"
            warnings.warn(error.problems[0].message, None, hint)
            store = known
        expectations = Expectations(output, delivered := Delivered(store))
        queued = {name: delivered.queued(name) for name in fleet.clusters if expectations.of(name)}
        return expectations, queued
