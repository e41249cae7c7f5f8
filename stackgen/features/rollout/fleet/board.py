"""All that one decision works on. It changes the state in place, and notes what happened."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol

from stackgen.features.rollout.events import Event
from stackgen.features.rollout.evidence import Subject
from stackgen.features.rollout.trial import Evidence, is_under_way
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import Edition, FleetRollout, Member, Progress, WaveProgress
from stackgen.model.inputs.signals import Check
from stackgen.output.staged.outputs import Outputs


class Sight(NamedTuple):
    """This is a cluster's verdict on what its branch held when the step began."""

    unwell: frozenset[str] = frozenset()  # the addons that are not ready
    failing: frozenset[str] = frozenset()  # those that have failed, or are down or missing
    behind: frozenset[str] = frozenset()  # those of which it has other content
    leftovers: bool = False  # a removed addon is still there


class Eyes(Protocol):
    def sights(self, clusters: Collection[str]) -> Mapping[str, Sight]:
        """Returns what these clusters show, without those that are unreachable."""

    def in_trouble(self, clusters: Collection[str]) -> Collection[str]:
        """Picks the clusters on which something has failed."""

    def judge(self, subjects: Sequence[Subject]) -> Mapping[Subject, Evidence]:
        """Puts the subjects to the gates."""

    def failing_checks(self, cluster: str, checks: Sequence[Check]) -> list[str]:
        """Names the checks that don't pass now."""


class Insides(Protocol):
    def deleted(self, cluster: str, addon: str, old: str, new: str) -> frozenset[str] | None:
        """Names the guarded objects in an addon that a move between commits deletes; None if unknown."""

    def keeps_more(self, cluster: str, addon: str, old: str, new: str) -> bool:
        """Tells whether such a move marks an object inside the addon as kept, or may."""


@dataclass
class Board:
    state: FleetRollout
    outputs: Outputs
    cohorts: list[Cohort]  # in order, without retired clusters
    now: datetime
    undo: bool  # a failure rolls back
    insides: Insides | None = None  # only with `--deep`
    events: list[Event] = field(default_factory=list)
    shipped: set[str] = field(default_factory=set)  # the clusters that this decision has given other files

    def say(self, kind: str, cluster: str, detail: str) -> None:
        self.events.append(Event(kind, cluster, detail))

    def wave(self, cohort: Cohort) -> WaveProgress:
        return self.state.waves[cohort.wave.name]

    def index(self, wave: str | None) -> int:
        """Returns a wave's place in the order. One that no longer exists counts as before the first."""
        return next((index for index, each in enumerate(self.cohorts) if each.wave.name == wave), -1)

    def members(self, cohort: Cohort) -> dict[str, Member]:
        return {name: self.state.clusters[name] for name in cohort.clusters}

    def later(self, cohort: Cohort) -> list[Cohort]:
        return self.cohorts[self.index(cohort.wave.name) + 1 :]

    def offers(self, cohort: Cohort) -> list[Edition]:
        """Returns what the wave before has passed, newest first; for the first wave, every commit."""
        if not (index := self.index(cohort.wave.name)):
            oldest = min(
                (x for m in self.members(cohort).values() for x in m.good.commits),
                key=self.outputs.position,
                default=self.outputs.tip,
            )
            start = min((oldest, *self.wave(cohort).passed.commits), key=self.outputs.position)
            commits = reversed([*self.outputs.between(start, self.outputs.tip), self.outputs.tip])
            return [Edition(commit) for commit in commits if not self.outputs.unrendered(commit)]
        before = self.wave(self.cohorts[index - 1])
        return [*dict.fromkeys([before.passed, *reversed(before.trail)])]

    def new_turn(self, wave: WaveProgress, edition: Edition) -> None:
        """Sets a wave to work on an edition, for which each of its members is then looked at anew."""
        wave.turn = 1 + max(each.turn for each in self.state.waves.values())
        wave.edition, wave.started, wave.blocked = edition, False, None

    def ship(self, name: str, edition: Edition) -> None:
        """Gives a cluster an edition."""
        member = self.state.clusters[name]
        if member.edition.leaving != edition.leaving or self.outputs.changed(name, member.edition, edition):
            self.shipped.add(name)
        member.edition, member.turn = edition, 0

    def begin(self, progress: Progress) -> None:
        """Starts a deadline, and forgets how the last move went."""
        progress.moved, progress.soaking, progress.failure = self.now, None, None
        progress.done, progress.unrelated, progress.blamed = False, False, []

    def read_ahead(self, clusters: Collection[str], *, versions: bool, goal: Edition | None = None) -> None:
        """Has the contents read together that some clusters have, have passed, and are to get."""
        members, tip = self.state.clusters, Edition(self.outputs.tip)
        editions = ((name, x) for name in clusters for x in (members[name].good, members[name].edition, goal))
        self.outputs.read_ahead([(name, x) for name, x in editions if x], versions=versions)
        self.outputs.read_ahead([(name, tip) for name in clusters], versions=False)

    def immediate(self, name: str) -> set[str]:
        """Returns a cluster's immediate addons. The tip decides, for those that it still has."""
        member, outputs = self.state.clusters[name], self.outputs
        contents = (
            *(outputs.content(name, x) for x in (member.good, member.edition)),
            outputs.stored(name, outputs.tip),
        )
        facts = {addon: each for content in contents if content for addon, each in content.addons.items()}
        return {addon for addon, each in facts.items() if each.get("immediate")}

    def expedited(self, name: str) -> set[str]:
        """Returns the addons that a hotfix has moved on a cluster, and that have not passed there."""
        active = (hotfix for hotfix in self.state.hotfixes if not hotfix.failure)
        trials = ((hotfix, hotfix.clusters.get(name)) for hotfix in active)
        return {x for hotfix, trial in trials if trial and is_under_way(trial) for x in hotfix.addons}
