"""The agent's HTTP routes."""

from __future__ import annotations

from stackgen.adapters.http_server import METRICS, TEXT, Answer
from stackgen.features.verify.agent.metrics import exposition
from stackgen.features.verify.agent.state import Latest
from stackgen.features.verify.page import fleet_page


def answer(path: str, latest: Latest) -> Answer:
    """Return a route's status, content type and body.

    The probes say whether the agent works, not the cluster: an unready agent could not be asked.
    """
    report = latest.report
    if path == "/healthz":
        return (200, TEXT, b"ok\n") if latest.fresh else (503, TEXT, b"the checks have stopped\n")
    if path == "/metrics":
        return 200, METRICS, exposition(latest)
    if path not in ("/", "/status", "/readyz"):
        return 404, TEXT, b"not found\n"
    if not report:
        return 503, TEXT, b"the first check has not finished\n"
    if path == "/status":
        return 200, "application/json", report.to_bytes()
    if path == "/":
        return 200, "text/html; charset=utf-8", fleet_page(report, live=True).encode()
    return 200, TEXT, b"ok\n"
