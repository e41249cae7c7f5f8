"""Commit the output of some clusters, and nothing else; and push it."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.git import commit, push
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError, Problems
from stackgen.model.layout import STATE_FILE, cluster_in, split_path
from stackgen.model.selection import Selection
from stackgen.output.changeset import Change
from stackgen.output.delivery.branches import require_room, update_branches
from stackgen.output.delivery.summary import commit_message
from stackgen.output.folder import ClusterFolder
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state
from stackgen.output.state.damage import lacks_addons
from stackgen.output.state.history import History

_PUSH_ATTEMPTS = 8


@dataclass(frozen=True)
class RenderOptions:
    selection: Selection = field(default_factory=Selection)
    output: Path | None = None
    check: bool = False
    commit: bool = False
    push: bool = False
    skip_waves: bool = False
    expect: str | None = None
    allow_removal: tuple[str, ...] = ()


@dataclass
class Outcome:
    output: Path
    branch: str
    changes: list[Change]
    warnings: Problems
    branch_per_cluster: bool = False
    commit: str | None = None
    pushed: bool = False
    branches: list[str] = field(default_factory=list)  # the clusters' own, that the push moved


class Extra(NamedTuple):
    """More of stackgen's files for the commit, and its subject and trailers."""

    paths: set[str]
    subject: str
    trailers: list[str]


def until_pushed(
    root: Path,
    attempt: Callable[[], Outcome],
    generated: Callable[[Checkout, Path, str, list[str]], set[str]],
    options: RenderOptions,
    reporter: Reporter,
) -> Outcome:
    """`generated` picks the paths of an unpushed commit that another `attempt` makes again."""
    for number in range(_PUSH_ATTEMPTS):
        outcome = attempt()
        checkout = find_checkout(outcome.output)
        if not options.push or not checkout or not checkout.commit_id():
            return outcome
        if outcome.branch_per_cluster:
            require_room(checkout)
        tip = push.push(checkout, outcome.branch)
        if tip is None:
            outcome.pushed = True
            if outcome.branch_per_cluster:
                outcome.branches = update_branches(checkout, outcome.output, outcome.branch, outcome.warnings)
            return outcome
        reporter.note(f"origin/{outcome.branch} has moved; rendering again from the newer inputs")
        push.catch_up(checkout, tip, partial(generated, checkout, outcome.output))
        if options.selection.narrows:
            reporter.note("Any unpushed output of other clusters is dropped; render those again")
        if (inputs := find_checkout(root)) and inputs.top != checkout.top:
            push.refresh(inputs)
        time.sleep(random.uniform(0, 0.25 * number))
    raise ExternalError(
        f"lost the race to push {_PUSH_ATTEMPTS} times", hint="run the jobs that push one at a time"
    )


def commit_output(
    checkout: Checkout, output: Path, changes: list[Change], history: History, extra: Extra | None = None
) -> str | None:
    """The new commit, if anything differs from HEAD. That includes what earlier renders left uncommitted."""
    prefix = checkout.relative(output)
    now = {c.folder: _parse(ClusterFolder(output, c.folder).read(STATE_FILE)) for c in changes}

    def folder_of(path: str) -> str:
        return split_path(path.removeprefix(prefix))[0]

    def files(folder: str, state: ClusterState | None) -> set[str]:
        return {f"{prefix}{folder}/{path}" for path in (*state["files"], STATE_FILE)} if state else set()

    ours = {path for folder, state in now.items() for path in files(folder, state)}
    ours |= {f"{prefix}{change.folder}/{path}" for change in changes for path in change.delta.deletes}
    missing = set(commit.missing_files(checkout, prefix))
    for folder, content in history.committed(now.keys() & map(folder_of, missing)).items():
        if (state := _parse(content)) and not lacks_addons(state):
            ours |= missing & files(folder, state)
        else:
            ours |= {path for path in missing if folder_of(path) == folder}
    # A run that stopped before its commit may have staged files that have gone since.
    gone = set(commit.staged_and_gone(checkout, prefix))
    for folder, content in history.staged(set(map(folder_of, gone))).items():
        if folder in now or not ClusterFolder(output, folder).has_state():
            ours |= gone & files(folder, _parse(content))

    more = extra.paths if extra else set()
    staged = commit.stage(checkout, sorted(ours | more))
    changed = {folder_of(entry.path) for entry in staged if entry.path in ours}
    others = [entry for entry in staged if entry.path not in ours and entry.path not in more]
    if len(others) == len(staged):
        return None
    before = history.committed(changed)
    names = Counter(map(cluster_in, changed))  # a cluster that changes its hub has two folders
    message = commit_message(
        {cluster_in(f) if names[cluster_in(f)] == 1 else f: (_parse(before.get(f)), now[f]) for f in changed}
    )
    if extra:
        message = extra.subject + message[message.index("\n") :]
    trailers = extra.trailers if extra else [f"{commit.TRAILER}: render"]
    return commit.commit_except(checkout, others, "\n".join([message, *trailers, ""]))


def written_by_stackgen(checkout: Checkout, output: Path, revision: str, paths: list[str]) -> set[str]:
    """Those of a commit's paths that a cluster's memory owns, before or after it."""
    prefix = checkout.relative(output)
    folders = {prefix + split_path(path.removeprefix(prefix))[0] for path in paths if path.startswith(prefix)}
    names = (f"{side}:{folder}/{STATE_FILE}" for folder in folders for side in (revision, f"{revision}^"))
    return {
        name.partition(":")[2].removesuffix(STATE_FILE) + path
        for name, content in checkout.read_blobs(names).items()
        if (state := _parse(content))
        for path in (*state["files"], STATE_FILE)
    }


def _parse(content: bytes | None) -> ClusterState | None:
    return parse_cluster_state(content, STATE_FILE) if content else None
