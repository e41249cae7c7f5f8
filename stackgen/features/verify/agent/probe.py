"""The verdict of the cluster that the agent runs in, and of its spokes, with no checkout."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from stackgen.adapters.kube.connection import own_context
from stackgen.adapters.kube.kubeconfig import Context, Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.base.errors import InputError
from stackgen.features.verify.health.cluster import (
    expected_by_root,
    expected_of_spokes,
    judge_cluster,
    without_evidence,
)
from stackgen.model.live import Expected, Key, Snapshot
from stackgen.model.report import Report, now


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
        self, name: str | None, root: Key, paths: list[Path], context: str | None, seconds: float
    ) -> None:
        self._name = name
        self._paths = paths
        self._context = context
        self._seconds = seconds
        self._reader = Reader()
        self._expected = Expected(name or "unknown", root, ())
        self._spokes: list[Expected] = []

    def __call__(self) -> Report:
        started = now()
        ((_, reading),) = self._reader.read_all([""], self._lookup, self._seconds)
        if not isinstance(reading, Snapshot):
            return Report(
                time=started, clusters=[without_evidence(x, reading) for x in (self._expected, *self._spokes)]
            )
        known = self._expected.cluster
        self._expected = expected_by_root(self._name, self._expected.root, reading)
        if not reading.get(self._expected.root):  # it is still the same cluster
            self._expected = replace(self._expected, cluster=known)
        self._spokes = expected_of_spokes(self._expected, reading)
        return Report(
            time=started, clusters=[judge_cluster(x, reading) for x in (self._expected, *self._spokes)]
        )

    def _lookup(self, _: str) -> Context:
        if not self._paths and (pod := own_context()):
            return pod
        kubeconfig = Kubeconfig.load(self._paths)
        return kubeconfig.context(self._context or kubeconfig.current)
