"""The runner's routes: a probe, and Prometheus metrics made from the last step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stackgen.adapters.http_server import METRICS, TEXT, Answer
from stackgen.features.rollout.runner import Latest
from stackgen.features.rollout.status import PHASES, STAGES, name_of


def answer(path: str, latest: Latest) -> Answer:
    """Answers a route. The probe says whether the runner works, not whether git or the clusters do."""
    if path == "/healthz":
        return (200, TEXT, b"ok\n") if latest.is_alive else (503, TEXT, b"the steps have stopped\n")
    if path != "/metrics":
        return 404, TEXT, b"not found\n"
    registry = CollectorRegistry()
    registry.register(_Steps(latest))
    return 200, METRICS, generate_latest(registry)


class _Steps(Collector):
    def __init__(self, latest: Latest) -> None:
        self._latest = latest

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"stackgen_rollout_{name}", meaning, labels=labels)

        latest = self._latest
        phases = gauge("phase", "1 for the rollout's phase.", "rollout", "phase")
        clusters = gauge("clusters", "Clusters by wave and stage.", "rollout", "wave", "stage")
        queued = gauge("queued_commits", "Commits that the last wave has not passed.", "rollout")
        oldest = gauge("oldest_queued_timestamp_seconds", "When the first of those was made.", "rollout")
        stepped = gauge("step_timestamp_seconds", "The last step with no error; before any, the start.")
        stepped.add_metric([], latest.stepped or latest.started)
        for status in latest.result.statuses if latest.result else ():
            name = name_of(status)
            for phase in PHASES:
                phases.add_metric([name, phase], status["phase"] == phase)
            for wave in status["waves"]:
                counts = Counter(cluster["stage"] for cluster in wave["clusters"])
                for stage in STAGES:
                    clusters.add_metric([name, wave["name"], stage], counts[stage])
            if "queue" in status:
                queued.add_metric([name], len(status["queue"]))
            for first in status.get("queue", [])[:1]:
                oldest.add_metric([name], datetime.fromisoformat(first["time"]).timestamp())
        yield from (phases, clusters, queued, oldest, stepped)
        yield CounterMetricFamily("stackgen_rollout_step_errors", "Steps that met an error.", latest.errors)
