"""Where a step gets the clusters' verdicts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import Problems
from stackgen.features.rollout.events import Clock
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.reported import reconsider
from stackgen.features.verify.history import OutputHistory
from stackgen.features.verify.reports import Dated, read_reports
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

    def read(self, names: Collection[str], contexts: Mapping[str, str], expectations: Expectations) -> None:
        """Adds to `latest` the verdicts of these clusters, as far as there are any."""
        missing = sorted(name for name in names if name not in self.latest)
        if self.reports and not self.latest:
            self.latest.update(read_reports(self.reports, self.warnings))
        elif missing and not self.reports:
            from stackgen.features.verify.verifier import Verifier, VerifyOptions

            report = Verifier.of(missing, contexts, expectations, VerifyOptions(**self.live)).check()
            self.latest.update(
                {each.name: Dated(report.time, each, "the cluster") for each in report.clusters}
            )

    def on(self, names: Collection[str], expectations: Expectations) -> dict[str, ClusterReport]:
        """Returns the verdicts that were read, held against what each cluster should have now."""
        reports = []
        for name in names:
            dated = self.latest.get(name)
            age = (self.clock() - dated.time).total_seconds() if dated else 0
            report = dated.report if dated else None
            reports.append(reconsider(name, expectations.of(name), report, age, self.max_age))
        history = OutputHistory(expectations.output, expectations.holdings)
        return {x.name: x for x in (history.with_own_files(reports) if self.reports else reports)}
