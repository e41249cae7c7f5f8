"""Where things lie in a cluster's folder."""

from __future__ import annotations

from stackgen.model.digest import digest_of
from stackgen.model.plan import AddonPlan, ClusterPlan


def cluster_folder(cluster: ClusterPlan, folder: str | None = None) -> str:
    return f"{cluster.repository.path}/{folder or cluster.cluster.folder}".removeprefix("./")


def in_repository(cluster: ClusterPlan, path: str, folder: str | None = None) -> str:
    return f"./{cluster_folder(cluster, folder)}/{path}"


def chart_folder(addon: AddonPlan) -> str:
    assert addon.local_chart
    return f"charts/{addon.name}-{addon.local_chart.digest}"


def remote_manifests(addon: AddonPlan) -> str:
    """Their Kustomization waits for nothing, so a new folder keeps it from new content until its turn."""
    bundle = addon.bundle
    assert bundle
    listed = repr((bundle.resources, bundle.components, addon.namespace))
    return addon.once("remote", lambda: f"manifests-{digest_of(listed, bundle.files)[:8]}")
