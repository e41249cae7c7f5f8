"""The fleet page: one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import json
from functools import cache

from stackgen.adapters.disk.templates import render_shipped
from stackgen.model.report import NOT_READ, Report


@cache
def _asset(name: str) -> tuple[str, str]:
    """Return an asset's text, and the hash by which the page's policy lets it, and nothing else, run."""
    text = render_shipped(f"report/{name}")
    return text, base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def fleet_page(report: Report, *, live: bool = False) -> str:
    """Render the fleet page. A `live` one follows the agent's /status."""
    document = report.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    for shown, cluster in zip(document["clusters"], report.clusters, strict=True):
        shown["workloadsUnchecked"] = cluster.workloads_unchecked  # its default says something too
    document |= {"live": live, "notRead": NOT_READ}
    data = json.dumps(document, separators=(",", ":")).replace("<", "\\u003c")
    return render_shipped("report/page.html", data=data, script=_asset("page.js"), style=_asset("page.css"))
