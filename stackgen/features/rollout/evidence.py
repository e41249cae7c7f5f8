"""A cluster's verdict as evidence for one stack's rollout."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime

from stackgen.base.errors import redact
from stackgen.features.rollout.decide import Evidence
from stackgen.model.report import ClusterReport


def weigh(report: ClusterReport, addons: Collection[str], time: datetime, source: str) -> Evidence:
    """`report` must be about the new digests. The whole cluster counts: a release can break others."""
    detail = " ".join(redact(report.message or report.state).split())[:300]
    if report.state == "failed":
        return Evidence("failed", time, detail=detail, source=source)
    if paused := [addon.name for addon in report.addons if addon.state == "paused" and addon.name in addons]:
        return Evidence("pending", time, detail=f"{paused[0]} is paused, so it proves nothing", source=source)
    if not report.good:
        return Evidence("pending", time, detail=detail, source=source)
    ready = [addon for addon in report.addons if addon.state == "ready"]
    checks = [addon.checked for addon in ready if addon.name in addons] or [addon.checked for addon in ready]
    return Evidence(
        "ready", time, min(filter(None, checks)) if checks and all(checks) else None, source=source
    )
