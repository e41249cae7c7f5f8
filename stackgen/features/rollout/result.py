"""What a rollout command has done, in either scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import Problems, StackgenError
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.status import is_busy, name_of
from stackgen.model.inputs.signals import Notice, Notify
from stackgen.output.delivery.published import Published
from stackgen.output.diff.changes import ChangeGroup


@dataclass(frozen=True, kw_only=True)
class Result:
    events: list[tuple[str, Event]]  # each with the name of its rollout
    statuses: list[dict[str, Any]]
    published: Published
    warnings: Problems
    errors: dict[str, StackgenError] = field(default_factory=dict)  # what kept a rollout from moving
    notes: list[str] = field(default_factory=list)
    carries: list[ChangeGroup] | None = None  # what an approval, a hotfix or a rollback changes
    hooks: Sequence[Notify] = ()  # those that are still to be told of the events
    unsent: Sequence[Notice] = ()  # from earlier commands

    @property
    def is_active(self) -> bool:
        """Some rollout has neither finished nor stopped, nor met an error."""
        return any(x["phase"] in ("running", "paused") or is_busy(x) for x in self._able)

    @property
    def is_busy(self) -> bool:
        """Some cluster is under way, so the next steps need no person and no window."""
        return any(map(is_busy, self._able))

    @property
    def has_stopped(self) -> bool:
        """Some rollout has halted or rolled back."""
        return any(status["phase"] in ("halted", "rolled-back") for status in self.statuses)

    def raise_errors(self) -> None:
        """Raises what kept rollouts from moving, with the highest exit code."""
        if errors := list(self.errors.values()):
            error = type(max(errors, key=lambda each: each.exit_code))("")
            error.problems = list(dict.fromkeys(problem for each in errors for problem in each.problems))
            raise error

    @property
    def _able(self) -> list[dict[str, Any]]:
        return [status for status in self.statuses if name_of(status) not in self.errors]
