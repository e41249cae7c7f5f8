"""The clusters that channels' rollouts have moved, put to the gates."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stackgen.base.errors import InputError
from stackgen.features.rollout.evidence import Subject, fingerprint, with_dependants
from stackgen.features.rollout.gates import Checks, FluxHealth, gather
from stackgen.features.rollout.subscribers import Subscription
from stackgen.features.rollout.trial import Evidence
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.features.rollout.waves import Cohort
from stackgen.features.verify.expected import Expectations, OnDisk
from stackgen.features.verify.verifier import contexts_of
from stackgen.model.report import AddonReport
from stackgen.output.state.cluster_state import rendered_choice
from stackgen.output.workspace import Workspace


@dataclass(frozen=True)
class Subjects:
    work: Workspace
    health: FluxHealth

    @classmethod
    def of(cls, work: Workspace, verdicts: Verdicts) -> Subjects:
        fleet = work.compiler.fleet
        expectations = Expectations(work.output, OnDisk.of(fleet, work.output))
        return cls(work, FluxHealth(verdicts, contexts_of(fleet), expectations))

    def observe(self, rollouts: Sequence[Subscription]) -> dict[tuple[str, str], Evidence]:
        """Returns the evidence by rollout, as `stack/channel`, and by cluster, as far as there is any."""
        found, subjects, now = {}, {}, self.health.verdicts.clock()
        for rollout in rollouts:
            for cohort in rollout.cohorts:
                for name in (name for name in cohort.clusters if rollout.channel.clusters[name].moved):
                    if not self._is_readable(name):
                        detail = "its inventory can't be read"
                        found[str(rollout), name] = Evidence("pending", now, detail=detail, unrelated=True)
                    elif subject := self._subject(rollout, cohort, name):
                        subjects[subject] = str(rollout), name
        self.health.reports(())  # a wrong source is named at once, and not when the first cluster has moved
        gates = self.health, Checks(self.work.root, lambda: self.work.compiler)
        return found | {subjects[x]: evidence for x, evidence in gather(gates, [*subjects]).items()}

    def troubled(self, clusters: Collection[str]) -> dict[str, set[str]]:
        """Returns, by cluster, the addons that are known to be failing or behind before it moves."""
        with suppress(InputError):  # a first move has never needed a kubeconfig
            return {
                name: {x.name for x in each.addons if x.state in ("failed", "missing") or _is_behind(x)}
                for name, each in self.health.reports([*filter(self._is_readable, clusters)]).items()
            }
        return {}

    def _is_readable(self, name: str) -> bool:
        fleet = self.work.compiler.fleet
        return name in fleet.clusters and fleet.clusters[name].hub in (None, *fleet.hubs)

    def _subject(self, rollout: Subscription, cohort: Cohort, name: str) -> Subject | None:
        """Returns none while the output is behind the state, since it then has the old digests."""
        stack, member, expectations = rollout.stack, rollout.channel.clusters[name], self.health.expectations
        state, expected = expectations.holdings.state(name), expectations.of(name)
        if not state or not expected or rendered_choice(state, stack).get("release") != member.release:
            return None
        release = self.work.compiler.fleet.releases.get(stack, {}).get(member.release)
        defined = release.addons if release else {}
        shared = {x.name for x in expected.addons if x.serves == f"{stack}/{member.release}"}
        own = {key for key, addon in state["addons"].items() if addon.get("instanceOf", key) in defined}
        own |= shared | {key for key, _ in expected.waiting if key in defined}
        marks = set((member.watching or "").split())
        watched = shared | {
            x.name
            for x in expected.addons
            if member.watching is None or fingerprint(x.name, x.digest) in marks
        }
        watched = watched & with_dependants(own, state) if member.done else watched
        return Subject(name, own, watched, member.done, cohort.wave.checks)


def _is_behind(addon: AddonReport) -> bool:
    return addon.state != "unreachable" and addon.digest != addon.expected_digest
