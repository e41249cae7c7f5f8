"""Where things lie in a cluster's folder."""

from __future__ import annotations

from stackgen.model.plan import AddonPlan, ClusterPlan


def cluster_folder(cluster: ClusterPlan) -> str:
    return f"{cluster.repository.path}/{cluster.cluster.name}".removeprefix("./")


def in_repository(cluster: ClusterPlan, path: str) -> str:
    return f"./{cluster_folder(cluster)}/{path}"


def chart_folder(addon: AddonPlan) -> str:
    assert addon.local_chart
    return f"charts/{addon.name}-{addon.local_chart.digest}"
