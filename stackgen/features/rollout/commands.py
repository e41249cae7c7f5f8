"""`promote`, and the `rollout` commands that write."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.git.push import fast_forward
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import Problem, RefusedError
from stackgen.features.rollout.decide import Clock
from stackgen.features.rollout.edits import Command, RolloutEdit, as_edit
from stackgen.features.rollout.gates import FluxHealth
from stackgen.features.rollout.record import require_one_repository
from stackgen.features.rollout.stale_clusters import Renders
from stackgen.features.rollout.stepping import Decide, acting, promoting, stepping
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.output.options import RenderOptions
from stackgen.output.transaction import Outcome, transact
from stackgen.output.workspace import Workspace

Result = Outcome[RolloutEdit]

_PROMOTE = Command("promote", Renders.HUBS)
_STEP = Command("rollout step", Renders.HUBS | Renders.RETURNED | Renders.OTHERS)
_ACTIONS = {
    "approve": Command("rollout approve", Renders.HUBS),
    "resume": Command("rollout resume", Renders.HUBS),
    "pause": Command("rollout pause", Renders.NOTHING, urgent=True),
    "rollback": Command("rollout rollback", Renders.HUBS | Renders.RETURNED, urgent=True),
}


def is_active(result: Result) -> bool:
    """Tells whether some rollout has neither finished nor stopped."""
    return any(status["phase"] in ("running", "paused") for status in result.edit.statuses)


def has_stopped(result: Result) -> bool:
    """Tells whether some rollout has halted or rolled back."""
    return any(status["phase"] in ("halted", "rolled-back") for status in result.edit.statuses)


@dataclass(frozen=True)
class Rollouts:
    """Changes the rollouts of the fleet at `root`. A `stack` or `channel` of None means all."""

    root: Path
    options: RenderOptions
    reporter: Reporter
    clock: Clock

    def promote(self, stack: str, version: str, channel: str, *, force: bool = False) -> Result:
        """Makes a release a channel's target."""
        return self._transact(_PROMOTE, promoting(stack, version, channel, again=force))

    def act(self, verb: str, stack: str | None, channel: str | None, wave: str | None = None) -> Result:
        """Does an `approve`, `pause`, `resume` or `rollback`."""
        return self._transact(_ACTIONS[verb], acting(verb, stack, channel, wave, self.clock))

    def step(self, stack: str | None, channel: str | None, health: FluxHealth) -> Result:
        """Takes evidence, decides once, and renders the clusters that move."""
        try:
            result = self._transact(_STEP, stepping(stack, channel, [health], self.clock))
        except RefusedError as refusal:
            # If it was a rollback that the guard refused, the failure must still halt the rollout.
            self._transact(_STEP, stepping(stack, channel, [health], self.clock, may_undo=False))
            hint = "use `rollout rollback --allow-removal`"
            refusal.problems.append(Problem("the rollout has halted instead", hint=hint))
            raise
        result.changes.warnings.add(health.warnings)
        return result

    def run(
        self,
        step: Callable[[], Result],
        interval: float,
        timeout: float | None,
        show: Callable[[Result], None],
    ) -> Result:
        """Steps until none is active, or time is up. Returns the last result, and shows the others."""
        end = time.monotonic() + (timeout or float("inf"))
        while is_active(result := step()) and time.monotonic() < end:
            show(result)
            time.sleep(max(0, min(interval, end - time.monotonic())))
            if self.options.push:
                self._follow_origin(result)
        return result

    def _follow_origin(self, last: Result) -> None:
        """Pulls, so that an approval or a pause made elsewhere is seen."""
        output = last.changes.baseline.output
        if checkout := find_checkout(output):
            with write_lock(self.root, output, note=lambda _: None):
                fast_forward(checkout, last.changes.fleet.repository.branch)

    def _transact(self, command: Command, decide: Decide) -> Result:
        def editor(work: Workspace) -> RolloutEdit:
            require_one_repository(work)
            subscribers = Subscribers.find(work.compiler, urgent=command.urgent)
            return as_edit(work, subscribers, command, decide(subscribers, work), self.clock())

        return transact(self.root, self.options, editor, self.reporter)
