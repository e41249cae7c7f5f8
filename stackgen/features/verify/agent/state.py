"""The latest report, for as long as it can be believed."""

from __future__ import annotations

import json
import sys
import time
from datetime import datetime
from typing import Any

from stackgen.base.errors import redact
from stackgen.features.verify.health.cluster import overruled
from stackgen.model.report import AddonReport, Report, Verdict, now


def log(event: str, **fields: Any) -> None:
    """Write one JSON line to stdout."""
    fields = {name: redact(value) if isinstance(value, str) else value for name, value in fields.items()}
    line = json.dumps({"time": now().strftime("%Y-%m-%dT%H:%M:%SZ"), "event": event, **fields})
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def without_knowledge(last: Report | None, reason: str, message: str) -> Report:
    """Report the clusters of the last report as unreachable."""
    message = message.encode(errors="replace").decode()  # it may quote a file name that is not UTF-8
    verdict = Verdict(state="unreachable", reason=reason, message=message, hint="see the agent's log")
    clusters = [overruled(cluster, verdict) for cluster in (last.clusters if last else ())]
    return Report(time=now(), clusters=clusters)


def outline(report: Report | None) -> dict[tuple[str, str], Verdict]:
    """Index a report's verdicts by cluster and addon. A cluster's own has an empty addon."""
    parts: dict[tuple[str, str], Verdict] = {}
    for cluster in report.clusters if report else ():
        parts[cluster.name, ""] = cluster
        parts |= {(cluster.name, addon.name): addon for addon in cluster.addons}
    return parts


def gist(verdict: Verdict) -> tuple[str, str, bool]:
    """Return the parts of a verdict that count as a change, which the steps of a run don't."""
    return verdict.state, "" if verdict.state == "progressing" else verdict.reason, verdict.stalled


class Latest:
    def __init__(self, lifetime: float) -> None:
        self.push_failures = 0
        self._lifetime = lifetime
        self._stored: tuple[Report | None, float] = None, time.monotonic()
        self._disrupted: dict[tuple[str, str], datetime] = {}

    @property
    def fresh(self) -> bool:
        return time.monotonic() - self._stored[1] < self._lifetime

    @property
    def report(self) -> Report | None:
        report = self._stored[0]
        return (
            report
            if self.fresh or not report
            else without_knowledge(report, "Stale", "the agent has stopped checking")
        )

    def update(self, report: Report) -> None:
        report = self._with_earlier_disruptions(report)
        before, after = outline(self._stored[0]), outline(report)
        self._stored = report, time.monotonic()
        for key in {**before, **after}:
            old, new = before.get(key), after.get(key)
            if not old or not new or gist(old) != gist(new):
                details = {"reason": new.reason, "message": new.message} if new else {}
                states = {"state": new.state if new else None, "previous": old.state if old else None}
                log("state", cluster=key[0], addon=key[1] or None, **states, **details)

    def _with_earlier_disruptions(self, report: Report) -> Report:
        """Keep each addon's `disrupted` from going back, as it would when a crashed pod is replaced."""
        known, self._disrupted = self._disrupted, {}

        def remembered(cluster: str, addon: AddonReport) -> AddonReport:
            latest = max(filter(None, (addon.disrupted, known.get((cluster, addon.name)))), default=None)
            if latest:
                self._disrupted[cluster, addon.name] = latest
            return addon if latest == addon.disrupted else addon.model_copy(update={"disrupted": latest})

        clusters = [
            cluster.model_copy(update={"addons": [remembered(cluster.name, x) for x in cluster.addons]})
            for cluster in report.clusters
        ]
        return report.model_copy(update={"clusters": clusters})
