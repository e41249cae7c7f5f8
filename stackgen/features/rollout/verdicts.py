"""Where a step gets the clusters' verdicts."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stackgen.base.errors import Problems
from stackgen.features.rollout.events import Clock
from stackgen.features.verify.health.reported import reconsider
from stackgen.features.verify.reports import Dated, read_reports
from stackgen.model.fleet import Fleet
from stackgen.model.live import Expected
from stackgen.model.report import ClusterReport


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """Reads `reports`, or else the live clusters, once: a second attempt sees the same failure."""

    reports: Sequence[str]
    max_age: float
    live: dict[str, Any]  # the options of `verify`
    clock: Clock
    warnings: Problems = field(default_factory=Problems)
    latest: dict[str, Dated] = field(default_factory=dict)

    def read(self, fleet: Fleet, output: Path, clusters: Collection[str]) -> None:
        """Adds to `latest` the verdicts of these clusters, as far as there are any."""
        wanted = (fleet.clusters.get(name) for name in sorted(clusters) if name not in self.latest)
        missing = {x.name: x for x in wanted if x and (not x.hub or x.hub in fleet.hubs)}
        if self.reports and not self.latest:
            self.latest.update(read_reports(self.reports, self.warnings))
        elif missing and not self.reports:
            from stackgen.features.verify.verifier import Verifier, VerifyOptions

            report = Verifier.of(replace(fleet, clusters=missing), output, VerifyOptions(**self.live)).check()
            self.latest.update(
                {each.name: Dated(report.time, each, "the cluster") for each in report.clusters}
            )

    def on(self, name: str, expected: Expected | None) -> ClusterReport:
        """Returns a cluster's verdict, held against what it should have now."""
        dated = self.latest.get(name)
        age = (self.clock() - dated.time).total_seconds() if dated else 0
        return reconsider(name, expected, dated.report if dated else None, age, self.max_age)
