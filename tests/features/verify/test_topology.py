"""A Cluster that Cluster API can't carry out."""

import pytest

from stackgen.features.verify.health.topology import topology_failures
from stackgen.model.live import Live, Snapshot

CLUSTER = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster"}


def live(kind, condition, **spec):
    metadata = {"name": "edge", "namespace": "fleet", "generation": 2}
    return Live.parse(kind, {"metadata": metadata, "spec": spec, "status": {"conditions": [condition]}})


@pytest.mark.parametrize(
    ("reason", "generation", "expected"),
    [
        ("ReconcileFailed", 2, ["Cluster fleet/edge: no such field"]),
        ("ReconcileFailed", 1, []),
        ("ClusterUpgrading", 2, []),
    ],
)
def test_only_a_failure_of_this_generation_counts(reason, generation, expected):
    found = {"type": "TopologyReconciled", "status": "False", "reason": reason, "message": "no such field"}
    snapshot = Snapshot(kinds={"Cluster"})
    snapshot.add(live("Cluster", found | {"observedGeneration": generation}))
    waiting = live(
        "Kustomization",
        {"type": "Ready", "status": "Unknown"},
        healthChecks=[CLUSTER | {"name": "edge", "namespace": "fleet"}],
        healthCheckExprs=[CLUSTER],
    )
    assert [verdict.message for verdict in topology_failures(waiting, snapshot)] == expected
