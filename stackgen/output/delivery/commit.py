"""Commit the output of some clusters, and nothing else."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from stackgen.adapters.git import commit
from stackgen.adapters.git.checkout import Checkout
from stackgen.model.layout import PARTIAL_FILE, STATE_FILE, cluster_in, split_path
from stackgen.output.changeset import ChangeSet
from stackgen.output.disk_folder import DiskFolder
from stackgen.output.edit import Edit
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state
from stackgen.output.state.damage import lacks_addons
from stackgen.output.summary import commit_message


def commit_output(checkout: Checkout, changeset: ChangeSet, edit: Edit) -> str | None:
    """Commits the clusters' output and the edit, and returns the commit, or None if HEAD has it all.

    That includes what earlier renders left uncommitted.
    """
    output, history, changes = changeset.baseline.output, changeset.baseline.history, changeset.clusters
    prefix = checkout.relative(output)

    def folder_of(path: str) -> str:
        return split_path(path.removeprefix(prefix))[0]

    def files(folder: str, state: ClusterState | None) -> set[str]:
        return {f"{prefix}{folder}/{path}" for path in (*state["files"], STATE_FILE)} if state else set()

    differing, missing, unwatched = commit.differences(checkout, prefix)
    # A run that stopped before its commit may have staged files that have gone since.
    gone = set(commit.staged_and_gone(checkout, prefix))
    touched = {folder_of(path).lower() for path in differing | gone}  # git may ignore case
    changes = [change for change in changes if change.delta or change.folder.lower() in touched]
    now = {c.folder: _parse(DiskFolder(output, c.folder).read(STATE_FILE)) for c in changes}
    ours = {path for folder, state in now.items() for path in files(folder, state)}
    ours |= {f"{prefix}{change.folder}/{path}" for change in changes for path in change.delta.deletes}
    for folder, content in history.committed(now.keys() & map(folder_of, missing)).items():
        if (state := _parse(content)) and not lacks_addons(state):
            ours |= missing & files(folder, state)
        else:
            ours |= {path for path in missing if folder_of(path) == folder}
    for folder, content in history.staged(set(map(folder_of, gone))).items():
        if folder in now or not DiskFolder(output, folder).has_state():
            ours |= gone & files(folder, _parse(content))

    beside = edit.committed | {prefix + PARTIAL_FILE}
    commit.watch_again(checkout, ours & unwatched)
    staged = commit.stage(checkout, sorted(ours | beside))
    changed = {folder_of(entry.path) for entry in staged if entry.path in ours}
    others = [entry for entry in staged if entry.path not in ours and entry.path not in beside]
    if len(others) == len(staged):
        return None
    before = history.committed(changed)
    names = Counter(map(cluster_in, changed))  # a cluster that changes its hub has two folders
    message = commit_message(
        {cluster_in(f) if names[cluster_in(f)] == 1 else f: (_parse(before.get(f)), now[f]) for f in changed}
    )
    if edit.subject or not changed:
        message = (edit.subject or "Note which output is rendered") + message[message.index("\n") :]
    trailers = edit.trailers or [f"{commit.TRAILER}: render"]
    return commit.commit_except(checkout, others, "\n".join([message, *trailers, ""]))


def commit_edit(checkout: Checkout, edit: Edit) -> None:
    """Commits an edit by itself, in a checkout of the inputs that doesn't hold the output."""
    commit.require_idle(checkout)
    staged = commit.stage(checkout, sorted(edit.committed))
    others = [entry for entry in staged if entry.path not in edit.committed]
    if len(others) < len(staged):
        commit.commit_except(checkout, others, "\n".join([edit.subject or "", "", *edit.trailers, ""]))


def written_by_stackgen(checkout: Checkout, output: Path, revision: str, paths: list[str]) -> set[str]:
    """Picks those of a commit's paths that a cluster's state lists, before or after it."""
    prefix = checkout.relative(output)
    folders = {prefix + split_path(path.removeprefix(prefix))[0] for path in paths if path.startswith(prefix)}
    names = (f"{side}:{folder}/{STATE_FILE}" for folder in folders for side in (revision, f"{revision}^"))
    return {prefix + PARTIAL_FILE} | {
        name.partition(":")[2].removesuffix(STATE_FILE) + path
        for name, content in checkout.read_blobs(names).items()
        if (state := _parse(content))
        for path in (*state["files"], STATE_FILE)
    }


def _parse(content: bytes | None) -> ClusterState | None:
    return parse_cluster_state(content, STATE_FILE) if content else None
