"""Compare the rendered output with live clusters."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.kube.kubeconfig import Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.cluster import NOT_RENDERED, judge_cluster, summarise, without_evidence
from stackgen.model.fleet import Cluster, Fleet
from stackgen.model.live import Expected, Snapshot
from stackgen.model.report import ClusterReport, Report, now
from stackgen.model.selection import Selection

_LAST_ROUND = 3  # seconds that a round gets, however near the deadline is

Watcher = Callable[[dict[str, ClusterReport], int], None]
"""A watcher is given the latest verdicts, and the number of clusters, each time one comes in."""


@dataclass(frozen=True)
class VerifyOptions:
    kubeconfig: str | None = None
    output: Path | None = None
    request_timeout: float = 20
    workload_health: bool = True
    spoke_secrets: bool = False  # whether a spoke with no context is read through its Secret on the hub


@dataclass(kw_only=True)
class Verifier:
    contexts: dict[str, str]  # by cluster, the one that has its Flux objects
    expected: dict[str, Expected | None]
    options: VerifyOptions
    kubeconfigs: list[Path]
    reader: Reader
    latest: dict[str, ClusterReport] = field(default_factory=dict)

    @classmethod
    def load(
        cls, root: Path, selection: Selection, options: VerifyOptions, reader: Reader | None = None
    ) -> Verifier:
        """Read the selected clusters of the fleet at `root`, and what its output says they should hold."""
        compiler = Compiler.load(DiskFiles(root), selection)
        compiler.require_match()
        Problems(p for p in compiler.problems if p.cluster).raise_errors()
        if not compiler.fleet.clusters:
            raise InputError("the inventory has no clusters", hint="add one under inventory/")
        fleet = compiler.fleet
        expectations = Expectations(options.output or root / fleet.output)
        return cls(
            contexts={name: _context(fleet, cluster) for name, cluster in fleet.clusters.items()},
            expected={name: expectations.of(cluster) for name, cluster in fleet.clusters.items()},
            options=options,
            kubeconfigs=kubeconfig_paths(options.kubeconfig),
            reader=reader or Reader(),
        )

    def check(
        self, names: list[str] | None = None, end: float | None = None, watcher: Watcher | None = None
    ) -> Report:
        """Look at these clusters once. The report has the latest verdict of every cluster."""
        by_context: dict[str, list[Expected]] = {}
        for name in self.contexts if names is None else names:
            if expected := self.expected[name]:
                by_context.setdefault(self.contexts[name], []).append(expected)
            else:
                self.latest[name] = summarise(name, [NOT_RENDERED], [])
        started, lookup = now(), Kubeconfig.load(self.kubeconfigs).context
        for context, reading in self.reader.read_all(
            list(by_context), lookup, self.options.request_timeout, end
        ):
            for expected in by_context[context]:
                judged = (
                    judge_cluster(expected, reading)
                    if isinstance(reading, Snapshot)
                    else without_evidence(expected, reading)
                )
                self.latest[expected.cluster] = judged
            if watcher:
                watcher(self.latest, len(self.contexts))
        return Report(time=started, clusters=[self.latest[name] for name in sorted(self.latest)])

    def wait(self, seconds: float, interval: float, watcher: Watcher) -> Report:
        """Poll until all are ready, a failure shows that Flux won't retry, or time is up.

        Only those that aren't ready are polled, and then all are looked at once more. That last look
        need not find all ready at one instant: in a large fleet, some periodic run is always under way.
        """
        end = time.monotonic() + seconds
        names, stalled, confirmed = None, set[str](), False
        while True:
            report = self._round(names, end, watcher)
            waiting = [cluster for cluster in report.clusters if not cluster.good]
            if not waiting and (names is None or confirmed):
                return report
            if not waiting:
                names, confirmed = None, True
                continue
            confirmed &= all(cluster.state == "progressing" for cluster in waiting)
            # Twice in a row, and not while the root is fetching what may be the fix.
            stuck = {
                c.name for c in waiting if c.stalled and not any(p.reason == "RootBehind" for p in c.problems)
            }
            if stuck & stalled or time.monotonic() >= end:
                return report
            names, stalled = [cluster.name for cluster in waiting], stuck
            time.sleep(max(0, min(interval, 1 if stuck else interval, end - time.monotonic())))

    def _round(self, names: list[str] | None, end: float, watcher: Watcher) -> Report:
        """Check once, keeping a known failure where the deadline would turn it into a timeout."""
        before = {name: cluster for name, cluster in self.latest.items() if not cluster.good}
        report = self.check(names, max(end, time.monotonic() + _LAST_ROUND), watcher)
        if time.monotonic() >= end:
            self.latest |= {name: before[name] for name in before if self.latest[name].reason == "Timeout"}
        return Report(time=report.time, clusters=[self.latest[name] for name in sorted(self.latest)])


def _context(fleet: Fleet, cluster: Cluster) -> str:
    """Return the context that has a cluster's Flux objects, which for a spoke is its hub's."""
    if cluster.hub and cluster.hub not in fleet.hubs:
        raise InputError.of(cluster.layer.problems or [Problem(f"the hub of {cluster.name} can't be read")])
    return fleet.hubs[cluster.hub].cluster.context if cluster.hub else cluster.context
