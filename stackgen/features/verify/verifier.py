"""Compare the rendered output with live clusters."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.kube.kubeconfig import Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.base.errors import ExternalError, InputError, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.features.verify.expected import Expectations, OnDisk, delivered_to
from stackgen.features.verify.health.cluster import NOT_RENDERED, judge_cluster, summarise, without_evidence
from stackgen.features.verify.history import OutputHistory
from stackgen.features.verify.survey import Sighting, Survey
from stackgen.model.fleet import Fleet
from stackgen.model.layout import hub_of
from stackgen.model.live import Expected
from stackgen.model.report import ClusterReport, Report, Verdict, now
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
    spoke_contexts: dict[str, str]  # by spoke, the one that has its workloads
    expected: dict[str, Expected | None]
    history: OutputHistory
    options: VerifyOptions
    kubeconfigs: list[Path]
    reader: Reader
    latest: dict[str, ClusterReport] = field(default_factory=dict)
    # Under `scope: fleet`: this fetches what each cluster has been given, and what is queued for it.
    fetch: Callable[[], tuple[Expectations, dict[str, list[str]]]] | None = None
    queued: dict[str, list[str]] = field(default_factory=dict)
    warnings: Problems = field(default_factory=Problems)
    _behind: set[str] = field(default_factory=set)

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
        fleet, output = compiler.fleet, options.output or root / compiler.fleet.output
        for spoke in (x for x in fleet.clusters.values() if x.hub and x.hub not in fleet.hubs):
            raise InputError.of(spoke.layer.problems or [Problem(f"the hub of {spoke.name} can't be read")])
        warnings = Problems()
        fetch = partial(delivered_to, fleet, output, warnings) if fleet.rollout.is_staged else None
        expectations, queued = fetch() if fetch else (Expectations(output, OnDisk.of(fleet, output)), {})
        verifier = cls.of(fleet.clusters, contexts_of(fleet), expectations, options, reader)
        return replace(verifier, fetch=fetch, queued=queued, warnings=warnings)

    @classmethod
    def of(
        cls,
        names: Iterable[str],
        contexts: Mapping[str, str],
        expectations: Expectations,
        options: VerifyOptions,
        reader: Reader | None = None,
    ) -> Verifier:
        """Read what some clusters should hold. `contexts` has those that differ from a cluster's name."""
        hubs = {name: hub_of(expectations.holdings.folder(name)) for name in names}
        return cls(
            contexts={name: contexts.get(hub or name, hub or name) for name, hub in hubs.items()},
            expected={name: expectations.of(name) for name in hubs},
            spoke_contexts={name: contexts.get(name, name) for name, hub in hubs.items() if hub},
            history=OutputHistory(expectations.output, expectations.holdings),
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
        started, fresh = now(), []
        for report in self._verdicts(by_context, end):
            fresh.append(report)
            # Git is asked about all at once, so one that it found behind stays so until then.
            if not report.good or report.name not in self._behind:
                self._note(report, watcher)
        for report in self.history.with_own_files(fresh):
            self._note(report, watcher)
        self._behind = {report.name for report in fresh if self.latest[report.name] is not report}
        return Report(time=started, clusters=[self.latest[name] for name in sorted(self.latest)])

    def _note(self, report: ClusterReport, watcher: Watcher | None) -> None:
        if self.latest.get(report.name) is not report:
            self.latest[report.name] = report
            if watcher:
                watcher(self.latest, len(self.contexts))

    def explained(self, report: Report) -> Report:
        """Add to a report what is queued, and the last good commit of each addon that is in trouble."""
        clusters = [
            x.model_copy(update={"queued": queued}) if (queued := self.queued.get(x.name)) else x
            for x in self.history.with_last_good(report.clusters)
        ]
        return report.model_copy(update={"clusters": clusters})

    def _verdicts(self, by_context: dict[str, list[Expected]], end: float | None) -> Iterator[ClusterReport]:
        kubeconfig = Kubeconfig.load(self.kubeconfigs)
        survey = Survey(
            reader=self.reader,
            lookup=kubeconfig.context,
            seconds=self.options.request_timeout,
            end=end,
            workload_health=self.options.workload_health,
            spoke_secrets=self.options.spoke_secrets,
        )
        spokes = []
        for context, seen in survey.read(list(by_context)):
            for expected in by_context[context]:
                if isinstance(seen, Verdict):
                    yield without_evidence(expected, seen)
                elif expected.link:
                    spokes.append(Sighting(expected, seen, context))
                else:
                    yield judge_cluster(expected, seen)
        # A context that the inventory names must be there; one by the spoke's own name may be.
        own = {name: x for name, x in self.spoke_contexts.items() if x != name or kubeconfig.has(x)}
        yield from survey.judge(spokes, own)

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
            self._follow_rollout()

    def _follow_rollout(self) -> None:
        """Take in the moves that a rollout has made meanwhile, if origin can be reached."""
        with suppress(ExternalError):
            if self.fetch:
                expectations, self.queued = self.fetch()
                self.expected = {name: expectations.of(name) for name in self.expected}
                self.history = OutputHistory(expectations.output, expectations.holdings)

    def _round(self, names: list[str] | None, end: float, watcher: Watcher) -> Report:
        """Check once, keeping a known failure where the deadline would turn it into a timeout."""
        before = {name: cluster for name, cluster in self.latest.items() if not cluster.good}
        report = self.check(names, max(end, time.monotonic() + _LAST_ROUND), watcher)
        if time.monotonic() >= end:
            self.latest |= {name: before[name] for name in before if self.latest[name].reason == "Timeout"}
        return Report(time=report.time, clusters=[self.latest[name] for name in sorted(self.latest)])


def contexts_of(fleet: Fleet) -> dict[str, str]:
    """Return the kubeconfig context of each cluster and hub that doesn't go by its own name."""
    clusters = (*fleet.clusters.values(), *(hub.cluster for hub in fleet.hubs.values()))
    return {x.name: x.context for x in clusters if x.context != x.name}
