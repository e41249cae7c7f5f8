"""`promote`, and the `rollout` commands that write."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.git.push import fast_forward
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError, Problems
from stackgen.features.rollout.carried import Carried
from stackgen.features.rollout.edits import Command, Editor, RolloutEdit
from stackgen.features.rollout.events import Clock
from stackgen.features.rollout.notify import dump_unsent, notices_of, read_unsent, send
from stackgen.features.rollout.record import require_one_repository
from stackgen.features.rollout.stale_clusters import Renders, Written
from stackgen.features.rollout.steering import Decide, acting, promoting
from stackgen.features.rollout.stepping import step_all
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.output.changeset import ChangeSet
from stackgen.output.edit import Edit
from stackgen.output.options import RenderOptions
from stackgen.output.transaction import Outcome, transact
from stackgen.output.workspace import Workspace

Result = Outcome[RolloutEdit]

_UNSENT = "rollouts/.unsent.json"
_PROMOTE = Command("promote", Renders.HUBS)
_STEP = Command("rollout step", Renders.HUBS | Renders.RETURNED | Renders.OTHERS)
_ACTIONS = {
    "approve": Command("rollout approve", Renders.HUBS),
    "resume": Command("rollout resume", Renders.HUBS),
    "pause": Command("rollout pause", Renders.NOTHING, urgent=True),
    "rollback": Command("rollout rollback", Renders.HUBS | Renders.RETURNED, urgent=True),
}


def is_active(result: Result) -> bool:
    """Tells whether some rollout has neither finished nor stopped, nor met an error."""
    return any(
        status["phase"] in ("running", "paused")
        and f"{status['stack']}/{status['channel']}" not in result.edit.errors
        for status in result.edit.statuses
    )


def raise_errors(result: Result) -> None:
    """Raises what kept rollouts from moving, with the highest exit code."""
    if errors := list(result.edit.errors.values()):
        error = type(max(errors, key=lambda each: each.exit_code))("")
        error.problems = list(dict.fromkeys(problem for each in errors for problem in each.problems))
        raise error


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
        return self._steer(_PROMOTE, promoting(stack, version, channel, again=force))

    def act(self, verb: str, stack: str | None, channel: str | None, wave: str | None = None) -> Result:
        """Does an `approve`, `pause`, `resume` or `rollback`."""
        return self._steer(_ACTIONS[verb], acting(verb, stack, channel, wave, self.clock))

    def step(self, stack: str | None, channel: str | None, verdicts: Verdicts) -> Result:
        """Takes evidence, decides once, and renders the clusters that move. The edit has the `errors`."""
        result = self._transact(_STEP, lambda editor: step_all(editor, stack, channel, verdicts))
        result.changes.warnings.add(verdicts.warnings)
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

    def _steer(self, command: Command, decide: Decide) -> Result:
        def edit(editor: Editor) -> RolloutEdit:
            if not command.urgent:
                editor.subscribers.errors.raise_errors()
            decision = decide(editor.subscribers, editor.work)
            return editor.edit(decision, editor.changes(decision), self.clock())

        return self._transact(command, edit)

    def _transact(self, command: Command, edit: Callable[[Editor], RolloutEdit]) -> Result:
        def editor(work: Workspace) -> RolloutEdit:
            require_one_repository(work)
            subscribers = Subscribers.find(work.compiler, work.output)
            return edit(Editor(work, subscribers, command, Written.read(work), Carried(work)))

        result = transact(self.root, self.options, editor, self.reporter, lenient=True)
        if result.published.pushed and result.changes.fleet.rollout.notify:
            self._notify(result)
        return result

    def _notify(self, result: Result) -> None:
        """Tells the webhooks, and commits what could not be sent for the next command to try again."""
        file, warnings = self.root / _UNSENT, result.changes.warnings
        earlier = read_unsent(file.read_bytes(), _UNSENT) if file.is_file() else []
        notices = [*notices_of(result.edit.events, result.edit.statuses, self.clock())]
        unsent = send(result.changes.fleet.rollout.notify, notices, earlier, warnings)

        def editor(work: Workspace) -> Edit:
            assert work.checkout
            paths = frozenset({work.checkout.relative(self.root) + _UNSENT})
            return Edit(
                changes=ChangeSet(work.compiler.fleet, work.baseline, [], Problems()),
                files={_UNSENT: dump_unsent(unsent)},
                committed=paths,
                redone=paths,
                subject="Note which notifications are unsent",
            )

        try:
            if unsent != earlier:
                transact(self.root, self.options, editor, self.reporter, lenient=True)
        except ExternalError as error:
            warnings.add(replace(problem, warning=True) for problem in error.problems)
