"""What a rollout's commit holds and says, and what a retry may drop of it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.log import merge_base
from stackgen.base.errors import ExternalError, InputError
from stackgen.compiler.load.stacks import release_files
from stackgen.compiler.pipeline import Compiler
from stackgen.features.rollout import trailers
from stackgen.features.rollout.decide import only_steps, unrecorded
from stackgen.features.rollout.stale_clusters import Decision
from stackgen.model.inputs.rollout import RolloutState, state_file
from stackgen.output.edit import Edit
from stackgen.output.workspace import Workspace
from stackgen.yamlio.documents import read_state

E = TypeVar("E", bound=Edit)


def require_one_repository(work: Workspace) -> None:
    """Raises if the state can't be committed, or one push can't carry both it and the output."""
    inputs = find_checkout(work.root)
    if work.checkout and (not inputs or (work.options.push and inputs.top != work.checkout.top)):
        hint = "run this with only --commit; push the state's commit yourself, and then run `render --push`"
        raise InputError("the rollout state and the output are in different repositories", hint=hint)


def recorded(edit: E, work: Workspace, command: str, decision: Decision) -> E:
    """Returns the edit with its commit's paths, subject and trailers, if the command commits."""
    if not (checkout := work.checkout and find_checkout(work.root)):
        return edit
    prefix, loaded = checkout.relative(work.root), work.compiler.fleet.states
    committed = {s.stack: _state_at(checkout, "HEAD", prefix + state_file(s.stack)) for s, _ in decision}
    events = [
        (str(s), event)
        for s, happened in decision
        for event in unrecorded(committed[s.stack].channels.get(s.name), s.channel, happened)
    ] + [(str(s), event) for s, happened in decision for event in happened]
    return replace(
        edit,
        committed=frozenset(
            prefix + path for path in (*map(state_file, committed), *_release_paths(work.compiler, decision))
        ),
        subject=trailers.subject(command, events),
        trailers=trailers.lines(checkout, command, events),
        redone=frozenset(
            prefix + state_file(name)
            for name, state in committed.items()
            if _only_steps(state, loaded.get(name, RolloutState()))
        ),
        regenerated=partial(_stepped_states, checkout, prefix),
    )


def _stepped_states(checkout: Checkout, prefix: str, commit: str, paths: list[str], tip: str) -> set[str]:
    """Picks the state files that an unpushed commit only stepped, which the next step works out again.

    State is never merged as text, so any other change to it is refused if origin has changed it too.
    """
    again = set()
    for path in (path for path in paths if path.startswith(f"{prefix}rollouts/")):
        if _only_steps(_state_at(checkout, f"{commit}^", path), _state_at(checkout, commit, path)):
            again.add(path)
        elif _state_at(checkout, merge_base(checkout, commit, tip), path) != _state_at(checkout, tip, path):
            hint = f"nothing was pushed; drop your commit {commit[:12]}, pull, and repeat what it did"
            raise ExternalError(f"{path} has changed both here and on origin", hint=hint)
    return again


def _state_at(checkout: Checkout, revision: str, path: str) -> RolloutState:
    for content in checkout.read_blobs([f"{revision}:{path}"]).values():
        with suppress(InputError):
            return read_state(RolloutState, content, path, "")
    return RolloutState()


def _only_steps(before: RolloutState, after: RolloutState) -> bool:
    return all(only_steps(before.channels.get(name), channel) for name, channel in after.channels.items())


def _release_paths(compiler: Compiler, decision: Decision) -> Iterable[str]:
    """Yields the files of the channels' targets, since a commit that names a release also holds it."""
    for subscription, _ in decision:
        if not (
            stack := compiler.fleet.releases.get(subscription.stack, {}).get(subscription.channel.target)
        ):
            continue
        for folder in (
            *dict.fromkeys(filter(None, (each.release for each in stack.lineage))),
            *filter(None, (pin.vendor for each in stack.lineage for pin in each.lock.pins.values())),
        ):
            if compiler.files.is_folder(folder):
                yield from (f"{folder}/{path}" for path in release_files(compiler.files, folder))
