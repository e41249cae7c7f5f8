"""Push the report to git when it changes, and on a heartbeat."""

from __future__ import annotations

import time

from stackgen.adapters.git.reports import push_report
from stackgen.base.errors import StackgenError, count
from stackgen.features.verify.agent.state import Latest, gist, log, outline
from stackgen.model.report import AddonReport, ClusterReport, Report, Verdict

_RETRY = 10


class Publisher:
    def __init__(self, url: str, name: str | None, heartbeat: float, latest: Latest) -> None:
        self._url = url
        self._name = name
        self._heartbeat = heartbeat
        self._latest = latest
        self._pushed: object = None
        self._due = self._not_before = 0.0

    def step(self) -> None:
        report, moment = self._latest.report, time.monotonic()
        writer = self._name or (report.clusters[0].name if report and report.clusters else "unknown")
        if not report or writer == "unknown" or moment < self._not_before:
            return
        if (news := _news(report)) == self._pushed and moment < self._due:
            return
        good = sum(cluster.good for cluster in report.clusters)
        message = f"Report {writer}: {good} of {count(len(report.clusters), 'cluster')} ready\n"
        try:
            push_report(self._url, writer, report.to_bytes(indent=1) + b"\n", message)
        except (StackgenError, OSError) as error:
            self._latest.push_failures += 1
            self._not_before = time.monotonic() + min(_RETRY, self._heartbeat)
            log("push-failed", message=str(error))
        else:
            self._pushed, self._due = news, moment + self._heartbeat


def _news(report: Report) -> object:
    """Return the parts of a report whose change is worth a push, which revisions and most times are not."""
    return {key: (gist(part), _facts(part)) for key, part in outline(report).items()}


def _facts(part: Verdict) -> object:
    if isinstance(part, AddonReport):  # while a workload is down, each look moves `disrupted`
        return part.digest, part.spoke_workloads, part.down, part.disrupted if part.good else None
    return isinstance(part, ClusterReport) and part.workloads_unchecked
