"""The `rollout` commands under `scope: fleet`. They render nothing, and never push to the output's branch."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from stackgen.adapters.git import log
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError, Problems, StackgenError
from stackgen.features.rollout import trailers
from stackgen.features.rollout.events import Clock
from stackgen.features.rollout.fleet import actions, decide
from stackgen.features.rollout.fleet.board import Board, Insides
from stackgen.features.rollout.fleet.carried import carried_by
from stackgen.features.rollout.fleet.eyes import GateEyes
from stackgen.features.rollout.fleet.reset import fresh_state
from stackgen.features.rollout.fleet.revisions import facts_of, output_commit
from stackgen.features.rollout.fleet.setup import Setup
from stackgen.features.rollout.fleet.status import describe, queued
from stackgen.features.rollout.gates import Checks, FluxHealth
from stackgen.features.rollout.notify import notices_of, send
from stackgen.features.rollout.result import Result
from stackgen.features.rollout.status import FLEET
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.features.verify.expected import Expectations
from stackgen.model.fleet_rollout import FleetRollout
from stackgen.model.inputs.delivery import Oci
from stackgen.model.inputs.signals import stamp
from stackgen.model.layout import STATE_BRANCH
from stackgen.output.delivery.published import Published
from stackgen.output.guard.consent import check_patterns
from stackgen.output.options import RenderOptions
from stackgen.output.staged.branches import Branches, given
from stackgen.output.staged.delivered import Delivered
from stackgen.output.staged.roster import enrol
from stackgen.output.staged.store import Store

if TYPE_CHECKING:
    from stackgen.output.delivery.artifacts import Artifacts

Act = Callable[[Board, Store], actions.Moves | None]
"""This changes the board's state, and may return what that sends to clusters, for people to review."""

_ATTEMPTS = 8
_MOVING = ("rollout step", "rollout rollback")
_DRY = "That was a dry run, and nothing has changed: the rollout's state is on origin. Add --push."


def status_of(setup: Setup, board: Board, store: Store) -> dict[str, Any]:
    """Returns the rollout's status, with the commits of its queue described."""
    obstacle = setup.obstacle(board)
    facts, why = facts_of(store.outputs, queued(board)), obstacle.problems[0].message if obstacle else None
    saved = log.describe(
        store.checkout, log.last_commits(store.checkout, store.head, store.path, 1) if store.head else []
    )
    return describe(board, facts, why) | {"changed": saved[0].time if saved else stamp(board.now)}


@dataclass(frozen=True)
class FleetCommands:
    setup: Setup
    options: RenderOptions
    reporter: Reporter
    clock: Clock
    live: dict[str, str]  # as `Artifacts.live`, so that a runner's idle steps ask the registry nothing
    unpushed: set[str] = field(default_factory=set)  # whose artifacts may be behind their branches

    def step(self, verdicts: Verdicts) -> Result:
        """Takes evidence, decides once, and moves the clusters' branches."""
        setup, errors = self.setup, dict[str, StackgenError]()

        def act(board: Board, store: Store) -> None:
            expectations = Expectations(setup.output, Delivered(store))
            health = FluxHealth(verdicts, board.state.known.contexts, expectations)
            behind = set(Branches(store, board.state).behind())
            errors.clear()
            errors.update({FLEET: error} if (error := setup.obstacle(board)) else {})
            eyes = GateEyes(health, Checks(setup.root, lambda: setup.compiler), behind, self.unpushed)
            decide.step(board, eyes, forward=not errors)

        result = self._transact("rollout step", act)
        result.warnings.add(verdicts.warnings)
        return replace(result, errors=result.errors | errors)

    def pause(self) -> Result:
        return self._transact("rollout pause", lambda board, _: actions.pause(board))

    def resume(self) -> Result:
        return self._transact("rollout resume", lambda board, _: actions.resume(board))

    def approve(self, wave: str | None, expect: str | None) -> Result:
        def act(board: Board, store: Store) -> actions.Moves:
            return actions.approve(board, wave, expect and self._commit(store, expect))

        return self._transact("rollout approve", act)

    def expedite(self, addons: Sequence[str], *, soak: bool) -> Result:
        return self._transact("rollout expedite", lambda board, _: actions.expedite(board, addons, soak=soak))

    def rollback(self, to: str | None) -> Result:
        check_patterns(allowed := self.options.allow_removal)

        def act(board: Board, store: Store) -> actions.Moves:
            commit = to and self._commit(store, to)
            for warning in actions.beyond_rollback(board, commit) if commit else ():
                self.reporter.note(f"warning: {warning}")
            return actions.rollback(board, commit, allowed)

        return self._transact("rollout rollback", act)

    def reset(self) -> Result:
        """Starts a new state from what the clusters' branches hold, and moves none."""
        setup = self.setup
        check_patterns(self.options.allow_removal)
        with write_lock(setup.checkout.top, note=self.reporter.note):
            for _ in range(_ATTEMPTS):
                with Store.open(setup.checkout, setup.owner) as store:
                    state = fresh_state(store, setup.compiler.fleet, self.options.allow_removal)
                    result = self._decide(store, state, "rollout reset", _say_reset, [])
                if result:
                    return result
        raise _lost()

    def _commit(self, store: Store, revision: str) -> str:
        return output_commit(store.outputs, revision, find_checkout(self.setup.root))

    def _transact(self, command: str, act: Act) -> Result:
        """Finishes what an earlier command left, decides, and pushes the state and then the branches."""
        with write_lock(self.setup.checkout.top, note=self.reporter.note):
            result = self._until_pushed(command, act)
            return self._notify(result) if self.options.push else result

    def _until_pushed(self, command: str, act: Act) -> Result:
        moved: list[str] = []
        for attempt in range(_ATTEMPTS):
            with self.setup.open() as (store, state):
                store.require_untouched(state)
                result = self._decide(store, state, command, act, moved)
            if result:
                return result
            self.reporter.note(f"someone else has moved {STATE_BRANCH}; deciding again")
            time.sleep(random.uniform(0, 0.25 * attempt))
        raise _lost()

    def _decide(
        self, store: Store, state: FleetRollout, command: str, act: Act, moved: list[str]
    ) -> Result | None:
        """Returns none if someone else has pushed a state first."""
        branches, push, now = Branches(store, state, moved), self.options.push, self.clock()
        late = branches.catch_up() if push and branches.behind() else None
        if late is not None and not store.is_current():
            return None
        if artifacts := self._artifacts(store, state, command):
            artifacts.catch_up(store.tips)
            late = [*(late or ()), *artifacts.pushed]
            self.unpushed.clear()
            self.unpushed.update(artifacts.failed)
        for name in state.clusters.keys() & (late or ()):  # its deadline starts only now
            hotfixes = (x.clusters[name] for x in state.hotfixes if name in x.clusters)
            for trial in (state.clusters[name], *hotfixes):
                trial.moved = now if trial.moved and not trial.done else trial.moved
        before = given(state)
        branches.require_own(enrol(state, store.outputs, branches.emptied()))
        board = self.setup.board(state, store.outputs, now)
        with self._insides(store) as board.insides:
            moves = act(board, store)
        branches.work_out(before)
        events, commit, errors = [(FLEET, event) for event in board.events], None, {}
        if push and (events or not store.is_unchanged(state)):
            lines = [
                trailers.subject(command, events, FLEET),
                "",
                *trailers.lines(store.checkout, command, events),
            ]
            if not (commit := store.save(state, "\n".join([*lines, ""]))):
                return None
            if branches.behind():
                branches.catch_up()
                if not store.is_current():
                    self._settle(moved)
                if artifacts:
                    artifacts.catch_up()
        if artifacts and (error := artifacts.error()):
            errors["artifacts"] = error
        if push and (error := branches.error()) and store.is_current():
            errors[""] = error
        return Result(
            events=events,
            statuses=[status_of(self.setup, board, store)],
            published=Published(
                commit, push, sorted(set(moved)), sorted(artifacts.pushed if artifacts else ())
            ),
            warnings=Problems(),
            errors={**errors},
            notes=[_DRY] if events and not push else [],
            carries=carried_by(store.outputs, moves) if moves else None,
            unsent=state.unsent,
            hooks=self.setup.settings_for(state).notify,
        )

    @contextmanager
    def _insides(self, store: Store) -> Iterator[Insides | None]:
        if not (self.setup.deep if self.options.deep is None else self.options.deep):
            yield None
            return
        from stackgen.deep.inspector import inspecting
        from stackgen.features.rollout.fleet.insides import CommittedInsides

        with inspecting(self.reporter) as inspector:
            yield CommittedInsides(store.outputs, lambda: self.setup.compiler, inspector, self.reporter)

    def _artifacts(self, store: Store, state: FleetRollout, command: str) -> Artifacts | None:
        """Returns none for a command that moves no cluster, so people can steer with no login or key."""
        if not self.options.push or not state.known.oci or command not in _MOVING:
            return None
        from stackgen.output.delivery.artifacts import Artifacts

        oci = Oci.model_validate(state.known.oci)
        return Artifacts(Checkout(store.checkout.top), store.owner, oci, self.live)

    def _settle(self, moved: list[str]) -> None:
        """Brings the branches up to a newer state, which this command's push may have got in the way of."""
        for _ in range(_ATTEMPTS):
            with self.setup.open() as (store, state):
                if (branches := Branches(store, state, moved)).behind():
                    branches.catch_up()
                if store.is_current():
                    return

    def _notify(self, result: Result) -> Result:
        """Tells the webhooks, and keeps what could not be sent in the state, for the next command."""
        notices = [*notices_of(result.events, (), self.clock())]
        unsent = send(result.hooks, notices, result.unsent, result.warnings)

        def keep(board: Board, _: Store) -> None:
            others = [notice for notice in board.state.unsent if notice not in result.unsent]
            board.state.unsent = [*others, *unsent]

        if unsent != list(result.unsent):
            with suppress(ExternalError):  # a notification holds nothing up, and `send` has warned
                self._until_pushed("note unsent notifications", keep)
        return result


def _say_reset(board: Board, _: Store) -> None:
    board.say("reset", "", "the rollout starts again from what the clusters' branches hold")


def _lost() -> ExternalError:
    return ExternalError(f"lost the race to push {STATE_BRANCH} {_ATTEMPTS} times", hint="try again")
