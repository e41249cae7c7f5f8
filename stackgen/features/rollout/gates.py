"""What a moved cluster must pass. Flux's health is the first gate."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from stackgen.base.errors import InputError
from stackgen.features.rollout.decide import Evidence
from stackgen.features.rollout.evidence import fingerprint, weigh, with_dependants
from stackgen.features.rollout.subscribers import Subscription
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.reported import reconsider
from stackgen.model.inputs.rollout import Member
from stackgen.model.live import Expected
from stackgen.model.report import AddonReport
from stackgen.output.state.cluster_state import ClusterState, rendered_choice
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

    verdicts: Verdicts

    def observe(self, work: Workspace, rollouts: Sequence[Subscription]) -> Observed:
        moved = [
            (rollout, name)
            for rollout in rollouts
            for cohort in rollout.cohorts
            for name in cohort.clusters
            if rollout.channel.clusters[name].moved
        ]
        fleet, expectations = work.compiler.fleet, Expectations(work.output)
        self.verdicts.read(fleet, work.output, {name for _, name in moved})
        return {
            (str(rollout), name): evidence
            for rollout, name in moved
            if (evidence := self._judge(work, expectations, rollout, name))
        }

    def troubled(self, work: Workspace, clusters: Collection[str]) -> dict[str, set[str]]:
        """Returns, by cluster, the addons that are known to be failing or behind before it moves."""
        fleet, expectations = work.compiler.fleet, Expectations(work.output)
        with suppress(InputError):  # a first move has never needed a kubeconfig
            self.verdicts.read(fleet, work.output, clusters)
        reports = (self.verdicts.on(name, expectations.of(fleet.clusters[name])) for name in clusters)
        return {
            each.name: {x.name for x in each.addons if x.state in ("failed", "missing") or _is_behind(x)}
            for each in reports
        }

    def _judge(
        self, work: Workspace, expectations: Expectations, rollout: Subscription, name: str
    ) -> Evidence | None:
        """Returns none while the output is behind the state, since it then has the old digests."""
        fleet, member = work.compiler.fleet, rollout.channel.clusters[name]
        if name not in fleet.clusters:
            now = self.verdicts.clock()
            return Evidence("pending", now, detail="its inventory can't be read", unrelated=True)
        state = read_cluster_state(work.output, fleet.clusters[name].folder)
        if not state or rendered_choice(state, rollout.stack).get("release") != member.release:
            return None
        if not (dated := self.verdicts.latest.get(name)) or not (
            expected := expectations.of(fleet.clusters[name], state)
        ):
            return None
        release = fleet.releases.get(rollout.stack, {}).get(member.release)
        own, watched = _roles(rollout.stack, release.layer.addons if release else (), member, state, expected)
        evidence = weigh(self.verdicts.on(name, expected), own, watched, dated.time, dated.source)
        if member.done and not any(x.state == "failed" for x in dated.report.addons):
            evidence = replace(evidence, unrelated=True)  # its root applied this release before it passed
        if earlier := dated.failed:
            report = reconsider(name, expected, earlier.report, 0, self.verdicts.max_age)
            if weigh(report, own, watched, earlier.time, "").state == "failed":
                return replace(evidence, disrupted=max(earlier.time, evidence.disrupted or earlier.time))
        return evidence


def _is_behind(addon: AddonReport) -> bool:
    return addon.state != "unreachable" and addon.digest != addon.expected_digest


def _roles(
    stack: str, defined: Collection[str], member: Member, state: ClusterState, expected: Expected
) -> tuple[set[str], set[str]]:
    """Returns a cluster's addons that are the stack's own, and those whose failure is the release's."""
    shared = {x.name for x in expected.addons if x.serves == f"{stack}/{member.release}"}
    own = {name for name, addon in state["addons"].items() if addon.get("instanceOf", name) in defined}
    own |= shared | {name for name, _ in expected.waiting if name in defined}
    marks = set((member.watching or "").split())
    watched = shared | {
        x.name for x in expected.addons if member.watching is None or fingerprint(x.name, x.digest) in marks
    }
    return own, watched & with_dependants(own, state) if member.done else watched
