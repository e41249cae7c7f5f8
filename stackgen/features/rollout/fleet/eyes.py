"""The gates, as the fleet's decision asks them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from stackgen.features.rollout.evidence import Subject
from stackgen.features.rollout.fleet.board import Sight
from stackgen.features.rollout.gates import Checks, FluxHealth, gather
from stackgen.features.rollout.trial import Evidence
from stackgen.model.inputs.signals import Check
from stackgen.model.report import ClusterReport


@dataclass(frozen=True)
class GateEyes:
    health: FluxHealth  # against what the clusters' branches hold
    checks: Checks
    behind: Collection[str]  # the clusters whose branches lack what the state says, so no verdict is on that
    unpushed: Collection[str]  # those whose artifacts may lack it, which only their verdicts can disprove

    def sights(self, clusters: Collection[str]) -> Mapping[str, Sight]:
        names = [name for name in clusters if name not in self.behind]
        reports = self.health.reports(names) if names else {}
        return {name: _sight(report) for name, report in reports.items() if _is_reached(report)}

    def in_trouble(self, clusters: Collection[str]) -> Collection[str]:
        if not clusters:
            return ()
        verdicts = self.health.verdicts
        verdicts.read(clusters, self.health.contexts, self.health.expectations)
        found = ((name, verdicts.latest.get(name)) for name in clusters)
        return [name for name, x in found if x and any(addon.state == "failed" for addon in x.report.addons)]

    def judge(self, subjects: Sequence[Subject]) -> Mapping[Subject, Evidence]:
        now = self.health.verdicts.clock()
        unsent = Evidence("pending", now, detail="its branch or artifact can't be pushed", unrelated=True)
        found = gather((self.health, self.checks), [x for x in subjects if x.cluster not in self.behind])
        for subject in subjects:
            is_pending = subject not in found or found[subject].state == "pending"
            if subject.cluster in self.behind or (is_pending and subject.cluster in self.unpushed):
                found[subject] = unsent
        return found

    def failing_checks(self, cluster: str, checks: Sequence[Check]) -> list[str]:
        [readings] = self.checks.ask([(cluster, checks)])
        return [name for name, reading in readings.items() if not reading.holds]


def _is_reached(report: ClusterReport) -> bool:
    reasons = {report.reason, *(problem.reason for problem in report.problems)}
    return report.state != "unreachable" and reasons.isdisjoint(
        ("RootNotFound", "WrongCluster", "NotRendered")
    )


def _sight(report: ClusterReport) -> Sight:
    addons = report.addons
    return Sight(
        unwell=frozenset(x.name for x in addons if not x.good),
        failing=frozenset(x.name for x in addons if x.state in ("failed", "missing") or x.down),
        behind=frozenset(x.name for x in addons if x.digest != x.expected_digest),
        leftovers=any(problem.reason == "Leftover" for problem in report.problems),
    )
