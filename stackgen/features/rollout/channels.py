"""`promote`, and the `rollout` commands that write under `scope: releases`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from stackgen.adapters.disk.files import read_limited
from stackgen.adapters.parallel import Reporter
from stackgen.base import limits
from stackgen.base.errors import ExternalError, Problems
from stackgen.features.rollout.carried import Carried
from stackgen.features.rollout.edits import Command, Editor, RolloutEdit
from stackgen.features.rollout.events import Clock
from stackgen.features.rollout.notify import dump_unsent, notices_of, read_unsent, send
from stackgen.features.rollout.record import require_one_repository
from stackgen.features.rollout.result import Result
from stackgen.features.rollout.stale_clusters import Renders, Written
from stackgen.features.rollout.steering import Decide, acting, promoting
from stackgen.features.rollout.stepping import step_all
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.output.changeset import ChangeSet
from stackgen.output.edit import Edit
from stackgen.output.guard.wording import describe
from stackgen.output.options import RenderOptions
from stackgen.output.transaction import Outcome, transact
from stackgen.output.workspace import Workspace

_UNSENT = "rollouts/.unsent.json"
_PROMOTE = Command("promote", Renders.HUBS)
_STEP = Command("rollout step", Renders.HUBS | Renders.RETURNED | Renders.OTHERS)
_ACTIONS = {
    "approve": Command("rollout approve", Renders.HUBS),
    "resume": Command("rollout resume", Renders.HUBS),
    "pause": Command("rollout pause", Renders.NOTHING, urgent=True),
    "rollback": Command("rollout rollback", Renders.HUBS | Renders.RETURNED, urgent=True),
}


@dataclass(frozen=True)
class Channels:
    """Changes the channels of the fleet at `root`. A `stack` or `channel` of None means all."""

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
        """Takes evidence, decides once, and renders the clusters that move."""
        result = self._transact(_STEP, lambda editor: step_all(editor, stack, channel, verdicts))
        result.warnings.add(verdicts.warnings)
        return result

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

        outcome = transact(self.root, self.options, editor, self.reporter, lenient=True)
        if outcome.published.pushed and outcome.changes.fleet.rollout.notify:
            self._notify(outcome)
        return Result(
            events=outcome.edit.events,
            statuses=outcome.edit.statuses,
            published=outcome.published,
            warnings=outcome.changes.warnings,
            errors=outcome.edit.errors,
            notes=describe(outcome.changes.losses()),
        )

    def _notify(self, result: Outcome[RolloutEdit]) -> None:
        """Tells the webhooks, and commits what could not be sent for the next command to try again."""
        file, warnings = self.root / _UNSENT, result.changes.warnings
        earlier = (
            read_unsent(read_limited(file, limits.FILE_BYTES, "delete it"), _UNSENT) if file.is_file() else []
        )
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
