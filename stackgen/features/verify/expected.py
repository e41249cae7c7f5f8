"""What the output in the working copy says that clusters should hold."""

from __future__ import annotations

from pathlib import Path

from stackgen.model.fleet import Cluster
from stackgen.model.live import Expected
from stackgen.output.state.cluster_state import ClusterState, expected_from
from stackgen.output.state.previous import read_cluster_state


class Expectations:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._hubs: dict[str, Expected | None] = {}

    def of(self, cluster: Cluster, state: ClusterState | None = None) -> Expected | None:
        """Return what a cluster should hold, or None if it has no output.

        Pass its cluster state if that has been read already.
        """
        if not (state := state or read_cluster_state(self._output, cluster.folder)):
            return None
        expected = expected_from(cluster.name, state)
        return expected.with_management(self._hub(cluster.hub)) if cluster.hub and expected.uses else expected

    def _hub(self, name: str) -> Expected | None:
        if name not in self._hubs:
            state = read_cluster_state(self._output, name)
            self._hubs[name] = expected_from(name, state) if state else None
        return self._hubs[name]
