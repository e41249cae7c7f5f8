"""What the output in the working copy says that clusters should hold."""

from __future__ import annotations

from pathlib import Path

from stackgen.model.fleet import Cluster
from stackgen.model.live import Expected
from stackgen.output.state.cluster_state import Memory, expected_from
from stackgen.output.state.previous import read_memory


class Expectations:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._hubs: dict[str, Expected | None] = {}

    def of(self, cluster: Cluster, memory: Memory | None = None) -> Expected | None:
        """None if it has no output. Pass its `memory` if that has been read already."""
        if not (memory := memory or read_memory(self._output, cluster.folder)):
            return None
        expected = expected_from(cluster.name, memory)
        return expected.with_management(self._hub(cluster.hub)) if cluster.hub and expected.uses else expected

    def _hub(self, name: str) -> Expected | None:
        if name not in self._hubs:
            memory = read_memory(self._output, name)
            self._hubs[name] = expected_from(name, memory) if memory else None
        return self._hubs[name]
