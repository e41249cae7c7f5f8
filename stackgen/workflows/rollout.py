"""Change the rollout state, render the clusters that this moves, and commit both together."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackgen.errors import InputError
from stackgen.gitrepo import trailers
from stackgen.gitrepo.checkout import Checkout, find_checkout, literal
from stackgen.guard.consent import check_patterns
from stackgen.guard.losses import Loss
from stackgen.load.stacks import release_files
from stackgen.model.rollout import RolloutState, state_file
from stackgen.rollout.decide import Event
from stackgen.store.lock import locked
from stackgen.store.state import write_file
from stackgen.workflows.build import Builder
from stackgen.workflows.parallel import Reporter
from stackgen.workflows.publish import (
    Extra,
    Outcome,
    RenderOptions,
    commit_output,
    until_pushed,
    written_by_stackgen,
)
from stackgen.workflows.render import Rendering
from stackgen.workflows.subscribers import Subscribers, Subscription
from stackgen.workflows.survey import read_memory
from stackgen.yamlio.documents import dump_state

Decision = list[tuple[Subscription, list[Event]]]
"""Each channel as it is to be, and what happened to it."""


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
    with locked(root, note=reporter.note):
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
        self._redone: dict[
            str | None, set[str]
        ] = {}  # by commit, the state files that another attempt writes again

    def attempt(self) -> Outcome:
        root, options = self._root, self._options
        builder = Builder(root, options.selection)
        rendering, subscribers = Rendering(builder, options), Subscribers(builder)
        decision = self._decide(subscribers, rendering.output)
        states = builder.fleet.states
        for subscription, _ in decision:
            states.setdefault(subscription.stack, RolloutState()).channels[subscription.name] = (
                subscription.channel
            )
        files = {state_file(s.stack): dump_state(states[s.stack]) for s, _ in decision}
        checkout, prefix = self._inputs_checkout(rendering)
        unsaved = _uncommitted(checkout, [prefix + path for path in files]) if checkout else set()

        names = self._due(decision, rendering)
        outcome = rendering.prepare(
            self._reporter, names, lambda loss: _added_by_bad_release(loss, decision, builder)
        )
        # The state goes first: if this is cut short, the next step sees that the output is behind it.
        for path, content in files.items():
            if not builder.files.is_file(path) or builder.files.read(path) != content:
                write_file(root / path, content)
        rendering.write(outcome, self._reporter)

        events = [(str(subscription), event) for subscription, happened in decision for event in happened]
        if checkout:
            ours = {prefix + path for path in (*files, *_release_paths(builder, decision))}
            extra = Extra(
                ours, trailers.subject(self._command, events), trailers.lines(checkout, self._command, events)
            )
            outcome.commit = commit_output(
                checkout, rendering.output, outcome.changes, rendering.history, extra
            )
            self._redone[outcome.commit] = {prefix + path for path in files} - unsaved
        statuses = [
            subscribers.status(subscribers.subscription(s.stack, s.name, s.channel)) for s, _ in decision
        ]
        self.result = Result(events, statuses, outcome)
        return outcome

    def generated(self, checkout: Checkout, output: Path, commit: str, paths: list[str]) -> set[str]:
        return written_by_stackgen(checkout, output, commit, paths) | self._redone.get(commit, set())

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

    def _due(self, decision: Decision, rendering: Rendering) -> list[str]:
        """The subscribers whose output is on another release than the state, or is not committed."""
        dirty: set[str] = set()
        if checkout := rendering.checkout:
            prefix = checkout.relative(rendering.output)
            dirty = {path.removeprefix(prefix).partition("/")[0] for path in _uncommitted(checkout, [prefix])}
        due = set()
        for subscription, _ in decision if self._command != "promote" else ():
            for name, member in subscription.channel.clusters.items():
                moved = name in dirty and (member.moved or member.returned)
                if name in rendering.builder.fleet.clusters and (
                    moved or rendered_release(rendering.output, name, subscription.stack) != member.release
                ):
                    due.add(name)
        return sorted(due)


def rendered_release(output: Path, cluster: str, stack: str) -> str | None:
    memory = read_memory(output, cluster)
    return memory.get("stacks", {}).get(stack, {}).get("release") if memory else None


def _uncommitted(checkout: Checkout, paths: Iterable[str]) -> set[str]:
    if not (specs := [*map(literal, paths)]):
        return set()
    return {
        entry[3:]
        for entry in checkout.fields(
            "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", *specs
        )
    }


def _release_paths(builder: Builder, decision: Decision) -> Iterable[str]:
    """A commit that names a release also holds it."""
    for subscription, _ in decision:
        stack = builder.fleet.releases[subscription.stack][subscription.channel.target]
        for folder in (
            f"releases/{stack.name}/{stack.version}",
            *filter(None, (pin.vendor for pin in stack.lock.pins.values())),
        ):
            if builder.files.is_folder(folder):
                yield from (f"{folder}/{path}" for path in release_files(builder.files, folder))


def _added_by_bad_release(loss: Loss, decision: Decision, builder: Builder) -> bool:
    for subscription, _ in decision:
        member, releases = (
            subscription.channel.clusters.get(loss.cluster),
            builder.fleet.releases[subscription.stack],
        )
        if member and member.returned in releases and member.release in releases:
            bad, good = (
                releases[version].layer.addons.get(loss.addon)
                for version in (member.returned, member.release)
            )
            if bad and (not good or (good.switches_off and not bad.switches_off)):
                return True
    return False
