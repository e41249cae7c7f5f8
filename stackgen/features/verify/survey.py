"""One look at clusters: Flux's objects, then the workloads, which for a spoke are on another server."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from stackgen.adapters.kube.connection import Connection, ForbiddenError
from stackgen.adapters.kube.kubeconfig import Context
from stackgen.adapters.kube.reader import Reader
from stackgen.adapters.kube.snapshot import take_snapshot
from stackgen.adapters.kube.spoke import context_from_secret, spoke_name
from stackgen.adapters.kube.workloads import read_workloads
from stackgen.features.verify.health.cluster import judge_cluster
from stackgen.features.verify.health.running import Seen, appliers_on_spoke
from stackgen.features.verify.health.spokes import link_problem
from stackgen.model.live import Expected
from stackgen.model.report import ClusterReport, Verdict, now
from stackgen.model.workloads import Workloads

_SWITCHED_OFF = "--no-workload-health was given"


class Sighting(NamedTuple):
    """This is a cluster whose Flux objects have been read, and the context that has them."""

    expected: Expected
    seen: Seen
    context: str


@dataclass(frozen=True, kw_only=True)
class Survey:
    reader: Reader
    lookup: Callable[[str], Context]
    seconds: float  # for each server
    end: float | None = None
    workload_health: bool = True
    spoke_secrets: bool = False

    def read(self, contexts: Sequence[str]) -> Iterator[tuple[str, Seen | Verdict]]:
        """Yield what each context shows, or why it can't be read, as the answers come."""
        return self.reader.read_all(contexts, self.lookup, self._take, self.seconds, self.end)

    def judge(self, sightings: Sequence[Sighting], contexts: Mapping[str, str]) -> Iterator[ClusterReport]:
        """Yield each cluster's verdict, first reading the spokes that have `contexts` or Secrets to use."""
        spokes = {}
        for each in sightings:
            name = each.expected.cluster
            if self.workload_health and (self.spoke_secrets or name in contexts) and _may_answer(each):
                spokes[name] = each
            else:
                yield judge_cluster(each.expected, each.seen)

        def lookup(name: str) -> Context:
            return self.lookup(contexts[name]) if name in contexts else self._from_secret(spokes[name])

        def take(name: str, connection: Connection) -> Workloads:
            with suppress(ForbiddenError):
                if name in contexts and spoke_name(connection) != name:
                    return Workloads(unchecked=f"the context '{contexts[name]}' does not lead to this spoke")
            expected, seen, _ = spokes[name]
            return read_workloads(connection, appliers_on_spoke(expected, seen.snapshot))

        for name, found in self.reader.read_all(list(spokes), lookup, take, self.seconds, self.end):
            workloads = Workloads(unchecked=found.message) if isinstance(found, Verdict) else found
            yield judge_cluster(spokes[name].expected, replace(spokes[name].seen, spoke=workloads))

    def _take(self, _: str, connection: Connection) -> Seen:
        started, snapshot = now(), take_snapshot(connection)
        if not self.workload_health:
            return Seen(started, snapshot, Workloads(unchecked=_SWITCHED_OFF))
        addons = [key for key, live in snapshot.objects.items() if live.digest]
        owners = [live for key in addons for live in snapshot.appliers(key) if not live.remote]
        return Seen(started, snapshot, read_workloads(connection, owners))

    def _from_secret(self, spoke: Sighting) -> Context:
        link = spoke.seen.snapshot.get(spoke.expected.link)
        assert link
        with self.reader.connect(self.lookup(spoke.context), time.monotonic() + self.seconds) as hub:
            return context_from_secret(hub, link)


def _may_answer(sighting: Sighting) -> bool:
    """Tell whether this is a spoke that its hub has not found to be down."""
    link, snapshot = sighting.expected.link, sighting.seen.snapshot
    if not link or not snapshot.get(link):
        return False
    problem = link_problem(link, snapshot)
    return not problem or problem.state != "unreachable"
