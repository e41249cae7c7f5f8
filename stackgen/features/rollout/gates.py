"""What a moved cluster must pass. Flux's health is the first gate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Protocol

from stackgen.base.errors import Problems
from stackgen.features.rollout.decide import Clock, Evidence
from stackgen.features.rollout.evidence import weigh
from stackgen.features.rollout.subscribers import Subscription
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.reported import reconsider
from stackgen.features.verify.reports import Dated, read_reports
from stackgen.model.selection import Selection
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.state.previous import read_cluster_state
from stackgen.output.workspace import Workspace

Observed = dict[tuple[str, str], Evidence]
"""This is evidence by rollout, as `stack/channel`, and by cluster."""


class Gate(Protocol):
    def observe(self, work: Workspace, rollouts: Sequence[Subscription]) -> Observed:
        """Returns evidence on the clusters that these rollouts have moved, as far as there is any."""


def worst(observations: Iterable[Observed]) -> Observed:
    """Combines the gates' evidence. A cluster is ready only if every gate says so."""
    every, combined = list(observations), Observed()
    for key in {key for observed in every for key in observed}:
        found = [observed[key] for observed in every if key in observed]
        first = min(found, key=lambda evidence: ("failed", "pending", "ready").index(evidence.state))
        if first.state != "ready" or len(found) == len(every):
            combined[key] = first
    return combined


@dataclass(frozen=True, kw_only=True)
class FluxHealth:
    """Judges clusters by their verdicts: from `reports`, or else from the live clusters."""

    reports: Sequence[str]
    max_age: float
    kubeconfig: str | None
    request_timeout: float
    clock: Clock
    warnings: Problems = field(default_factory=Problems)
    _kept: dict[str, Dated] = field(default_factory=dict)  # so that a second attempt sees the same failure

    def observe(self, work: Workspace, rollouts: Sequence[Subscription]) -> Observed:
        moved = [
            (rollout, name)
            for rollout in rollouts
            for name, member in rollout.channel.clusters.items()
            if member.moved and name in work.compiler.fleet.clusters
        ]
        self._read(work.root, work.output, {name for _, name in moved})
        expectations, now = Expectations(work.output), self.clock()
        return {
            (str(rollout), name): evidence
            for rollout, name in moved
            if name in self._kept and (evidence := self._judge(work, expectations, rollout, name, now))
        }

    def _read(self, root: Path, output: Path, clusters: set[str]) -> None:
        missing = sorted(clusters - self._kept.keys())
        if self.reports and (missing or not self._kept):
            self._kept.update(read_reports(self.reports, self.warnings) | self._kept)
        elif missing:
            from stackgen.features.verify.verifier import Verifier, VerifyOptions

            options = VerifyOptions(self.kubeconfig, output, self.request_timeout)
            report = Verifier.load(root, Selection(), options).check(missing)
            self._kept.update(
                {each.name: Dated(report.time, each, "the cluster") for each in report.clusters}
            )

    def _judge(
        self, work: Workspace, expectations: Expectations, rollout: Subscription, name: str, now: datetime
    ) -> Evidence | None:
        """Returns none while the output is behind the state, since it then has the old digests."""
        fleet, member = work.compiler.fleet, rollout.channel.clusters[name]
        state = read_cluster_state(work.output, fleet.clusters[name].folder)
        if not state or rendered_choice(state, rollout.stack).get("release") != member.release:
            return None
        time, report, source, failed = self._kept[name]
        expected = expectations.of(fleet.clusters[name], state)
        judged = reconsider(name, expected, report, (now - time).total_seconds(), self.max_age)
        addons = fleet.releases[rollout.stack][rollout.channel.target].layer.addons
        own = {key for key, addon in state["addons"].items() if addon.get("instanceOf", key) in addons}
        evidence = weigh(judged, own, time, source)
        if failed and reconsider(name, expected, failed.report, 0, self.max_age).state == "failed":
            return replace(evidence, last_failed=failed.time)
        return evidence
