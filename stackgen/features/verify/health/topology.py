"""Why Cluster API can't carry out a Cluster, of which Flux says only that it waits or has failed."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.model.live import Key, Live, Snapshot
from stackgen.model.report import Verdict


def topology_failures(kustomization: Live, snapshot: Snapshot) -> Iterator[Verdict]:
    """Yield the failures of the Clusters that a Kustomization applies or checks."""
    if "Cluster" not in snapshot.kinds or not kustomization.waits_for_cluster:
        return
    checked = (
        snapshot.get(Key("Cluster", each.get("namespace", ""), each["name"]))
        for each in kustomization.spec.get("healthChecks", ())
        if each["kind"] == "Cluster"
    )
    for cluster in (*snapshot.applied_by(kustomization), *filter(None, checked)):
        found = cluster.condition("TopologyReconciled")
        if found.status == "False" and found.current and found.reason == "ReconcileFailed":
            yield Verdict(
                state="failed",
                reason="TopologyFailed",
                message=f"{cluster.key}: {found.message}",
                hint="check the ClusterClass, its templates and the Cluster's variables",
            )
