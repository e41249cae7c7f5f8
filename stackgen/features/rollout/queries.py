"""`rollout status` and `rollout history`, which only read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.git.remote_branches import Owner, fetch_branch, last_seen
from stackgen.base.errors import InputError, suggest
from stackgen.compiler.load.fleet import load_settings
from stackgen.features.rollout import trailers
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.fleet.commands import status_of
from stackgen.features.rollout.fleet.revisions import carrier_of
from stackgen.features.rollout.fleet.setup import Setup
from stackgen.features.rollout.fleet.status import progress_of
from stackgen.model.inputs.rollout import state_file
from stackgen.model.layout import STATE_BRANCH
from stackgen.model.selection import Selection
from stackgen.output.staged.branches import Branches
from stackgen.output.staged.roster import enrol
from stackgen.output.staged.state_file import FILE
from stackgen.output.staged.store import Store, prefix_of


class Which(NamedTuple):
    """This picks rollouts of channels. None means all."""

    stack: str | None = None
    channel: str | None = None

    def require_all(self) -> None:
        if self != ALL:
            message = "under `rollout.scope: fleet` there is one rollout, for all stacks"
            raise InputError(message, hint="leave out the stack and --channel")


ALL = Which()


def statuses(root: Path, now: datetime, which: Which = ALL) -> list[dict[str, Any]]:
    """Returns the status of the fleet's rollout, or of those of channels."""
    if setup := Setup.find(root):
        which.require_all()
        with _looking(setup, now) as (board, store):
            return [status_of(setup, board, store)]
    from stackgen.compiler.pipeline import Compiler
    from stackgen.features.rollout.subscribers import Subscribers

    stack, channel = which
    compiler = Compiler.load(DiskFiles(root), Selection(), lenient=True)
    subscribers = Subscribers.find(compiler, root / compiler.fleet.output)
    subscribers.unreadable(stack).raise_errors()
    return [subscribers.status(each, now) for each in subscribers.select(stack, channel)]


def arrival(root: Path, now: datetime, revision: str) -> dict[str, Any]:
    """Says where a commit of the inputs or the output is on its way through the waves."""
    if not (setup := Setup.find(root)):
        raise InputError("--when needs `rollout.scope: fleet`", hint="leave it out to see each channel")
    with _looking(setup, now) as (board, store):
        commit = carrier_of(store.outputs, revision, find_checkout(root))
        return {"commit": commit, "waves": progress_of(board, commit) if commit else []}


@contextmanager
def _looking(setup: Setup, now: datetime) -> Iterator[tuple[Board, Store]]:
    with setup.open() as (store, state):
        store.require_untouched(state)
        enrol(state, store.outputs, Branches(store, state).emptied())
        yield setup.board(state, store.outputs, now), store


def past_events(root: Path, which: Which, globs: tuple[str, ...]) -> list[dict[str, Any]]:
    """Returns the events in the channels' commits, and in those of the fleet's state, oldest first."""
    (stack, channel), checkout = which, find_checkout(root)
    if not checkout:
        raise InputError(
            f"{root} is not in a git repository", hint="the history is in the commits of `--commit`"
        )
    if stack and not (root / state_file(stack)).is_file():
        raise InputError(
            f"stack '{stack}' has no channels",
            hint=suggest(stack, [f.stem for f in root.glob("rollouts/*.yaml")]),
        )
    events = [*trailers.history(checkout, f"{checkout.relative(root)}rollouts")]
    if which == ALL and (setup := Setup.find(root)):
        if head := fetch_branch(setup.checkout, STATE_BRANCH, "the history is on origin"):
            events += trailers.history(setup.checkout, prefix_of(setup.owner) + FILE, head)
        events.sort(key=_time_of)
    elif which == ALL and (head := last_seen(checkout, STATE_BRANCH)):  # the fleet has left that scope
        path = prefix_of(Owner("", load_settings(DiskFiles(root)).repository.path)) + FILE
        events = sorted([*events, *trailers.history(checkout, path, head)], key=_time_of)
    return [
        event
        for event in events
        if stack in (None, event["stack"]) and channel in (None, event["channel"])
        if not globs or (event["cluster"] and Selection(globs).includes(event["cluster"], None))
    ]


def _time_of(event: dict[str, Any]) -> datetime:
    return datetime.fromisoformat(event["time"])
