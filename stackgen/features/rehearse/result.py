"""What a rehearsal found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stackgen.base.errors import Mark, Problem, Problems

Kind = Literal["refused", "pods-refused", "pods-unplaced", "missing", "not-ready"]


class Failure(NamedTuple):
    addon: str  # empty for what the root applies
    kind: Kind
    subject: str  # the object
    message: str  # the server's or Flux's own words
    mark: Mark | None = None
    hint: str = ""
    warning: bool = False
    in_base: bool = False  # the base fails there too

    @property
    def key(self) -> tuple[str, str]:
        """Returns what is equal if both sides fail in one place. Their words differ by action and version."""
        return self.kind, self.subject

    def as_problem(self) -> Problem:
        what = {
            "refused": "is refused",
            "pods-refused": "can't create pods",
            "pods-unplaced": "can't place a pod",
            "missing": "needs what is not there",
            "not-ready": "is not ready",
        }[self.kind]
        message = f"{self.subject} {what}{', as in the base' * self.in_base}: {self.message}"
        return Problem(message, self.mark, self.hint, addon=self.addon, warning=self.warning or self.in_base)


class Effect(NamedTuple):
    addon: str
    action: Literal["deleted", "recreated", "restarted"]
    subject: str


@dataclass(kw_only=True)
class Rehearsal:
    cluster: str
    stands_for: list[str]  # the clusters with the same change, this one included
    kubernetes: str  # the version that ran
    wanted_kubernetes: str | None
    flux: str
    changed: list[str]
    addons: list[str]  # all that were installed
    failures: list[Failure] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    unrehearsed: list[tuple[str, str]] = field(default_factory=list)  # an addon, and what of it and why
    faked: list[str] = field(default_factory=list)
    seconds: float = 0
    kubeconfig: str | None = None  # of a control plane that is kept

    @property
    def problems(self) -> Problems:
        return Problems(failure.as_problem() for failure in self.failures)

    @property
    def failed(self) -> bool:
        return self.problems.failed


@dataclass(kw_only=True)
class Rehearsals:
    base: str  # the commit; empty if there is none yet
    rollouts: list[str]  # those that were taken as finished
    results: list[Rehearsal] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # the changed clusters that a sample doesn't stand for

    @property
    def failed(self) -> bool:
        return any(result.failed for result in self.results)
