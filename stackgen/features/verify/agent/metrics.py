"""Prometheus metrics, made from the latest report at each scrape so that none outlives its addon."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

from stackgen.features.verify.agent.state import Latest
from stackgen.model import layout
from stackgen.model.report import NOT_READ, STATES


class _Verdicts(Collector):
    def __init__(self, latest: Latest) -> None:
        self._latest = latest

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"stackgen_{name}", meaning, labels=labels)

        clusters = gauge("cluster_state", "1 for the cluster's state.", "cluster", "state")
        problems = gauge("cluster_problem", "What is wrong, apart from addons.", "cluster", "state", "reason")
        addons = gauge("addon_state", "1 for the addon's state.", "cluster", "addon", "state")
        info = gauge("addon_info", "What the cluster has.", "cluster", "addon", "version", "digest")
        checked = gauge("addon_checked_timestamp_seconds", "Flux's last check.", "cluster", "addon")
        disrupted = gauge(
            "addon_disrupted_timestamp_seconds", "A workload's last outage or crash.", "cluster", "addon"
        )
        down = gauge("workload_down", "1 while a workload is down.", "cluster", "addon", "workload")
        unchecked = gauge("cluster_workloads_unchecked", "1 if workloads go unread.", "cluster", "spoke")
        made = gauge("report_timestamp_seconds", "The agent's last check.")
        if report := self._latest.report:
            made.add_metric([], report.time.timestamp())
        for cluster in report.clusters if report else ():
            for state in STATES:
                clusters.add_metric([cluster.name, state], cluster.state == state)
            for state, reason in dict.fromkeys((each.state, each.reason) for each in cluster.problems):
                problems.add_metric([cluster.name, state, reason], 1)
            if cluster.workloads_unchecked != NOT_READ:
                spoke = str(layout.LINK_FILE in cluster.applied).lower()
                unchecked.add_metric([cluster.name, spoke], bool(cluster.workloads_unchecked))
            for addon in cluster.addons:
                if addon.disrupted:
                    disrupted.add_metric([cluster.name, addon.name], addon.disrupted.timestamp())
                for workload in addon.down:
                    down.add_metric([cluster.name, addon.name, workload], 1)
                info.add_metric([cluster.name, addon.name, addon.version or "", addon.digest or ""], 1)
                if addon.checked:
                    checked.add_metric([cluster.name, addon.name], addon.checked.timestamp())
        # These are most of the samples, so they are made as they are written out.
        addons.samples = (  # type: ignore[assignment]
            Sample(addons.name, {"cluster": c.name, "addon": a.name, "state": state}, a.state == state)
            for c in (report.clusters if report else ())
            for a in c.addons
            for state in STATES
        )
        yield from (clusters, problems, addons, info, checked, disrupted, down, unchecked, made)
        yield CounterMetricFamily(
            "stackgen_push_failures", "Reports that git did not take.", self._latest.push_failures
        )


def exposition(latest: Latest) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Verdicts(latest))
    return generate_latest(registry)
