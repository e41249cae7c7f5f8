"""The verdict of the cluster that the agent runs in, and of its spokes, with no checkout."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from stackgen.adapters.kube.connection import Connection, own_context
from stackgen.adapters.kube.kubeconfig import Context, Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.adapters.kube.spoke import spoke_name
from stackgen.adapters.kube.workloads import read_workloads
from stackgen.base.errors import InputError
from stackgen.features.verify.health.cluster import (
    expected_by_root,
    expected_of_spokes,
    judge_cluster,
    overruled,
    without_evidence,
)
from stackgen.features.verify.health.halves import judge_workloads
from stackgen.features.verify.health.running import Seen
from stackgen.features.verify.survey import Sighting, Survey
from stackgen.model.live import Expected, Key
from stackgen.model.report import ClusterReport, Report, Verdict, now

_OWN = ""  # stands for the context of the agent's own cluster


def own_kubeconfigs(given: str | None) -> list[Path]:
    """List the kubeconfig files, of which only a pod may have none."""
    paths = kubeconfig_paths(given)
    if not paths and not own_context():
        raise InputError(
            "there is no fleet here, no kubeconfig, and this is not a pod", hint="pass --kubeconfig"
        )
    return paths


class OwnCluster:
    def __init__(
        self,
        name: str | None,
        root: Key,
        paths: list[Path],
        context: str | None,
        seconds: float,
        *,
        workload_health: bool = True,
        spoke_secrets: bool = False,
    ) -> None:
        self._name = name
        self._paths = paths
        self._context = context
        self._survey = Survey(
            reader=Reader(),
            lookup=self._lookup,
            seconds=seconds,
            workload_health=workload_health,
            spoke_secrets=spoke_secrets,
        )
        self._expected = Expected(name or "unknown", root, ())
        self._spokes: list[Expected] = []
        self._as_spoke: ClusterReport | None = None

    def __call__(self) -> Report:
        started = now()
        ((_, seen),) = self._survey.read([_OWN])
        if isinstance(seen, Verdict):
            has_no_root = seen.reason == "FluxNotInstalled" or bool(self._as_spoke)
        else:
            has_no_root = not seen.snapshot.get(self._expected.root)
        self._as_spoke = self._spoke_report() if has_no_root and self._survey.workload_health else None
        return Report(time=started, clusters=[self._as_spoke] if self._as_spoke else self._reports(seen))

    def _reports(self, seen: Seen | Verdict) -> list[ClusterReport]:
        if isinstance(seen, Verdict):
            return [without_evidence(x, seen) for x in (self._expected, *self._spokes)]
        known = self._expected.cluster
        self._expected = expected_by_root(self._name, self._expected.root, seen.snapshot)
        if not seen.snapshot.get(self._expected.root):  # it is still the same cluster
            self._expected = replace(self._expected, cluster=known)
        self._spokes = expected_of_spokes(self._expected, seen.snapshot)
        kubeconfig = Kubeconfig.load(self._paths if self._spokes else [])
        contexts = {x.cluster: x.cluster for x in self._spokes if kubeconfig.has(x.cluster)}
        spokes = self._survey.judge([Sighting(x, seen, _OWN) for x in self._spokes], contexts)
        return [judge_cluster(self._expected, seen), *sorted(spokes, key=lambda report: report.name)]

    def _spoke_report(self) -> ClusterReport | None:
        """Report the workloads alone, if a hub manages this cluster."""

        def take(_: str, connection: Connection) -> ClusterReport | None:
            name, started = spoke_name(connection), now()
            return judge_workloads(name, read_workloads(connection, None), started) if name else None

        ((_, found),) = self._survey.reader.read_all([_OWN], self._lookup, take, self._survey.seconds)
        if found is None or isinstance(found, ClusterReport):
            return found
        return self._as_spoke and overruled(self._as_spoke, found)

    def _lookup(self, name: str) -> Context:
        if not self._paths and (pod := own_context()):
            return pod
        kubeconfig = Kubeconfig.load(self._paths)
        return kubeconfig.context(name or self._context or kubeconfig.current)
