"""Change the rollout state, render the clusters that this moves, and commit both together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError, InputError
from stackgen.compiler.load.stacks import release_files
from stackgen.compiler.pipeline import Compiler
from stackgen.features.rollout import trailers
from stackgen.features.rollout.decide import Event, only_steps, unrecorded
from stackgen.features.rollout.exemptions import is_exempt
from stackgen.features.rollout.stale_clusters import Decision, stale_clusters
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.model.inputs.rollout import RolloutState, state_file
from stackgen.output.delivery.publish import (
    Extra,
    Outcome,
    RenderOptions,
    commit_output,
    until_pushed,
    written_by_stackgen,
)
from stackgen.output.guard.allow_removal import mark_channel_consents_used
from stackgen.output.guard.consent import check_patterns
from stackgen.output.render import Rendering
from stackgen.yamlio.documents import dump_state, read_state

_URGENT = ("rollout pause", "rollout rollback")


@dataclass
class Result:
    events: list[tuple[str, Event]]  # by `stack/channel`
    statuses: list[dict[str, Any]]
    outcome: Outcome


def transact(
    root: Path,
    command: str,
    decide: Callable[[Subscribers, Path], Decision],
    options: RenderOptions,
    reporter: Reporter,
) -> Result:
    """After a lost push race it decides again, from the other side's state."""
    check_patterns(options.allow_removal)
    transaction = _Transaction(root, command, decide, options, reporter)
    with write_lock(root, note=reporter.note):
        until_pushed(root, transaction.attempt, transaction.generated, options, reporter)
    return transaction.result


class _Transaction:
    result: Result

    def __init__(
        self,
        root: Path,
        command: str,
        decide: Callable[[Subscribers, Path], Decision],
        options: RenderOptions,
        reporter: Reporter,
    ) -> None:
        self._root = root
        self._command = command
        self._decide = decide
        self._options = options
        self._reporter = reporter
        # By commit, the state files that another attempt writes again.
        self._redone: dict[str | None, set[str]] = {}

    def attempt(self) -> Outcome:
        root, options = self._root, self._options
        rendering = Rendering(root, options)
        compiler = rendering.compiler
        subscribers = Subscribers(compiler, urgent=self._command in _URGENT)
        decision = self._decide(subscribers, rendering.output)
        states = compiler.fleet.states
        found = {
            name: state.model_copy(update={"channels": dict(state.channels)})
            for name, state in states.items()
        }
        for subscription, _ in decision:
            channels = states.setdefault(subscription.stack, RolloutState()).channels
            channels[subscription.name] = mark_channel_consents_used(
                subscription.stack, channels.get(subscription.name), subscription.channel, compiler.fleet
            )
        files = {state_file(s.stack): dump_state(states[s.stack]) for s, _ in decision}
        checkout, prefix = self._inputs_checkout(rendering)
        committed = {s.stack: _state_at(checkout, "HEAD", prefix + state_file(s.stack)) for s, _ in decision}

        names = stale_clusters(self._command, decision, rendering)
        outcome = rendering.prepare(
            self._reporter, names, lambda loss: is_exempt(loss, decision, found, compiler.fleet)
        )
        # The state goes first: if this is cut short, the next step sees that the output is behind it.
        for path, content in files.items():
            if not compiler.files.is_file(path) or compiler.files.read(path) != content:
                write_file(root / path, content)
        rendering.write(outcome, self._reporter)

        events = [(str(subscription), event) for subscription, happened in decision for event in happened]
        if checkout:
            ours = {prefix + path for path in (*files, *_release_paths(compiler, decision))}
            record = [
                (str(s), event)
                for s, happened in decision
                for event in unrecorded(committed[s.stack].channels.get(s.name), s.channel, happened)
            ] + events
            extra = Extra(
                ours, trailers.subject(self._command, record), trailers.lines(checkout, self._command, record)
            )
            outcome.commit = commit_output(
                checkout, rendering.output, outcome.changes, rendering.history, extra
            )
            self._redone[outcome.commit] = {
                prefix + state_file(name)
                for name, state in committed.items()
                if _only_steps(state, found.get(name, RolloutState()))
            }
        statuses = [
            subscribers.status(subscribers.subscription(s.stack, s.name, s.channel)) for s, _ in decision
        ]
        self.result = Result(events, statuses, outcome)
        return outcome

    def generated(self, checkout: Checkout, output: Path, commit: str, paths: list[str]) -> set[str]:
        """State is never merged as text: it is worked out again, or else must not have changed on origin."""
        again = written_by_stackgen(checkout, output, commit, paths) | self._redone.get(commit, set())
        for path in (
            p for p in paths if p.startswith(f"{checkout.relative(self._root)}rollouts/") and p not in again
        ):
            before = _state_at(checkout, f"{commit}^", path)
            base = checkout.text("merge-base", commit, "FETCH_HEAD")
            if _only_steps(before, _state_at(checkout, commit, path)):
                again.add(path)
            elif _state_at(checkout, base, path) != _state_at(checkout, "FETCH_HEAD", path):
                hint = f"nothing was pushed; drop your commit {commit[:12]}, pull, and repeat what it did"
                raise ExternalError(f"{path} has changed both here and on origin", hint=hint)
        return again

    def _inputs_checkout(self, rendering: Rendering) -> tuple[Checkout | None, str]:
        if not rendering.checkout:
            return None, ""
        inputs = find_checkout(self._root)
        if not inputs or inputs.top != rendering.checkout.top:
            hint = (
                "run this without --commit and --push; push rollouts/ yourself, and then run `render --push`"
            )
            raise InputError("the rollout state and the output are in different repositories", hint=hint)
        return rendering.checkout, inputs.relative(self._root)


def _state_at(checkout: Checkout | None, revision: str, path: str) -> RolloutState:
    for content in checkout.read_blobs([f"{revision}:{path}"]).values() if checkout else ():
        with suppress(InputError):
            return read_state(RolloutState, content, path, "")
    return RolloutState()


def _only_steps(before: RolloutState, after: RolloutState) -> bool:
    return all(only_steps(before.channels.get(name), channel) for name, channel in after.channels.items())


def _release_paths(compiler: Compiler, decision: Decision) -> Iterable[str]:
    """A commit that names a release also holds it."""
    for subscription, _ in decision:
        stack = compiler.fleet.releases[subscription.stack][subscription.channel.target]
        for folder in (
            f"releases/{stack.name}/{stack.version}",
            *filter(None, (pin.vendor for pin in stack.lock.pins.values())),
        ):
            if compiler.files.is_folder(folder):
                yield from (f"{folder}/{path}" for path in release_files(compiler.files, folder))
