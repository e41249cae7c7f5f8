"""The Flux objects of one cluster."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from stackgen.adapters.kube.connection import Connection, ForbiddenError, NotServedError
from stackgen.model.live import Live, Snapshot

_SOURCES = "/apis/source.toolkit.fluxcd.io/v1"
PATHS = {
    "Kustomization": "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations",
    "HelmRelease": "/apis/helm.toolkit.fluxcd.io/v2/helmreleases",
    "GitRepository": f"{_SOURCES}/gitrepositories",
    "OCIRepository": f"{_SOURCES}/ocirepositories",
    "HelmRepository": f"{_SOURCES}/helmrepositories",
    "Bucket": f"{_SOURCES}/buckets",
    "HelmChart": f"{_SOURCES}/helmcharts",
}
_CLUSTERS = "/apis/cluster.x-k8s.io/v1beta2/clusters"
# These are always read, and never from a cache. The other sources only explain what these show.
_DECISIVE = ("Kustomization", "HelmRelease", "GitRepository")


def take_snapshot(connection: Connection) -> Snapshot:
    """List a cluster's Flux objects, owners first, so that no child is older than its owner's status."""
    snapshot = Snapshot()
    wanted = set(_DECISIVE)
    for kind, path in PATHS.items():
        for live in _list(connection, kind, path) if kind in wanted else ():
            snapshot.add(live)
            wanted.update(key.kind for key in (live.source, *live.applied) if key)
            if "chart" in live.spec:
                wanted.add("HelmChart")
        snapshot.kinds |= {kind} & wanted
    if any(live.waits_for_cluster for live in snapshot.objects.values()):
        with suppress(ForbiddenError, NotServedError):  # they only explain what Flux shows
            for live in connection.collect(_CLUSTERS, partial(Live.parse, "Cluster"), cached=True):
                snapshot.add(live)
            snapshot.kinds.add("Cluster")
    return snapshot


def _list(connection: Connection, kind: str, path: str) -> list[Live]:
    try:
        return connection.collect(path, partial(Live.parse, kind), cached=kind not in _DECISIVE)
    except NotServedError:
        if kind == "Kustomization":
            raise
        return []  # helm-controller is optional
