"""What a moved cluster must pass. Flux's health is the first gate, and the wave's checks are the second."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from stackgen.base.errors import InputError, Problems
from stackgen.features.rollout.evidence import Subject, weigh
from stackgen.features.rollout.trial import Evidence
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.features.verify.expected import Expectations
from stackgen.features.verify.health.reported import reconsider
from stackgen.model.inputs.signals import Check
from stackgen.model.report import ClusterReport

if TYPE_CHECKING:
    from stackgen.adapters.signals import Reading
    from stackgen.compiler.pipeline import Compiler

_AT_ONCE = 16  # checks

Observed = dict[Subject, Evidence]


class Gate(Protocol):
    def observe(self, subjects: Sequence[Subject], so_far: Observed) -> Observed:
        """Returns the evidence on these subjects, given what the gates before have found."""


def gather(gates: Sequence[Gate], subjects: Sequence[Subject]) -> Observed:
    """Puts the subjects to each gate in turn, as long as they are ready."""
    observed = Observed()
    for gate in gates:
        observed |= gate.observe(subjects, observed) if subjects else {}
        subjects = [each for each in subjects if each in observed and observed[each].state == "ready"]
    return observed


@dataclass(frozen=True)
class FluxHealth:
    """Judges clusters by their verdicts: from reports, or else from the live clusters."""

    verdicts: Verdicts
    contexts: Mapping[str, str]
    expectations: Expectations
    _reports: dict[str, ClusterReport] = field(default_factory=dict)

    def reports(self, clusters: Collection[str]) -> dict[str, ClusterReport]:
        """Returns these clusters' verdicts on what they should have now."""
        self.verdicts.read(clusters, self.contexts, self.expectations)
        self._reports.update(self.verdicts.on(set(clusters) - self._reports.keys(), self.expectations))
        return {name: self._reports[name] for name in clusters}

    def observe(self, subjects: Sequence[Subject], so_far: Observed) -> Observed:
        reports = self.reports({each.cluster for each in subjects})
        known = (each for each in subjects if each.cluster in self.verdicts.latest)
        return {each: self._judge(each, reports[each.cluster]) for each in known}

    def _judge(self, subject: Subject, report: ClusterReport) -> Evidence:
        name, dated = subject.cluster, self.verdicts.latest[subject.cluster]
        evidence = weigh(report, subject, dated.time, dated.source)
        if subject.passed and not any(x.state == "failed" for x in dated.report.addons):
            evidence = replace(evidence, unrelated=True)  # its root applied this content before it passed
        if earlier := dated.failed:
            report = reconsider(name, self.expectations.of(name), earlier.report, 0, self.verdicts.max_age)
            if weigh(report, subject, earlier.time, "").state == "failed":
                return replace(evidence, disrupted=max(earlier.time, evidence.disrupted or earlier.time))
        return evidence


@dataclass(frozen=True)
class Checks:
    """Asks each subject's checks. One that has no answer never passes."""

    root: Path
    compiler: Callable[[], Compiler]
    _answers: dict[str, Reading] = field(default_factory=dict)  # clusters may share a question

    def observe(self, subjects: Sequence[Subject], so_far: Observed) -> Observed:
        observed = Observed()
        asked = [each for each in subjects if each.checks and not each.passed]
        for subject, readings in zip(asked, self.ask([(x.cluster, x.checks) for x in asked]), strict=True):
            worst = next((x for x in (False, None) if any(y.holds is x for y in readings.values())), True)
            seen = "; ".join(f"check {name}: {x.seen}" for name, x in readings.items() if x.holds is worst)
            before = so_far[subject]
            observed[subject] = (
                replace(before, source=f"{seen}; {before.source}")
                if worst
                else replace(before, state="pending" if worst is None else "failed", detail=seen)
            )
        return observed

    def ask(self, questions: Sequence[tuple[str, Sequence[Check]]]) -> list[dict[str, Reading]]:
        """Returns, for each cluster with its checks, the readings by the checks' names."""
        if not any(checks for _, checks in questions):
            return [{} for _ in questions]
        from stackgen.adapters.http import http_client
        from stackgen.adapters.signals import Reading, Signals

        evaluated = [
            {check.name: self._evaluated(name, check) for check in checks} for name, checks in questions
        ]
        new = {repr(x): x for each in evaluated for x in each.values() if isinstance(x, Check)}
        new = {key: check for key, check in new.items() if key not in self._answers}
        with http_client() as client, ThreadPoolExecutor(_AT_ONCE) as pool:
            self._answers.update(
                zip(new, pool.map(Signals(self.root, client).ask, new.values()), strict=True)
            )
        return [
            {
                name: self._answers[repr(x)] if isinstance(x, Check) else Reading(None, x)
                for name, x in each.items()
            }
            for each in evaluated
        ]

    def _evaluated(self, name: str, check: Check) -> Check | str:
        """Returns the check for one cluster, or why its expressions can't be evaluated."""
        if not check.templates:
            return check
        from stackgen.compiler.resolve.checks import for_cluster

        try:
            compiler = self.compiler()
            if compiler.fleet.spoilt or not (cluster := compiler.fleet.clusters.get(name)):
                return "the cluster's inputs can't be read"
            return for_cluster(check, compiler.resolver.scopes.of(cluster, Problems())[0])
        except InputError as error:
            return str(error)
