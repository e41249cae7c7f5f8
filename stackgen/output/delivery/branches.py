"""Bring each cluster's branch up to the output on origin's main branch.

A round reads the branches first, and the main branch second. So its output is at least as new as any
that it finds on a branch, and a branch that moves in between refuses the push. No branch can go back, and
no history is needed to know that.
"""

from __future__ import annotations

import random
import re
import time
from contextlib import suppress
from pathlib import Path

from stackgen.adapters.git import queries, remote_branches
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.remote_branches import Owner, Tip
from stackgen.adapters.git.trees import Draft, list_tree, tree_id, write_commits
from stackgen.base.errors import ExternalError, InputError, Problems, count, join_names
from stackgen.model.layout import BRANCHES, STATE_FILE, SYNC_FILE, branch_of, cluster_of_branch, hub_of
from stackgen.output.changeset import ChangeSet
from stackgen.output.delivery.slices import Slice, slice_output
from stackgen.output.state.cluster_state import ClusterState, parse_cluster_state
from stackgen.output.summary import commit_message

_ROUNDS = 8
_FOLLOWS = re.compile(rf"^ +(?:branch: ['\"]?({BRANCHES})/|url: ['\"]?(oci://\S+))".encode(), re.M)


def warn_of_switch(changes: ChangeSet) -> None:
    """Warns of the clusters whose sync.yaml moves to or from a branch or an artifact of their own.

    Nothing tells a cluster that it follows the wrong one. A hub applies its spokes' sync.yaml.
    """
    moving: dict[tuple[str, str], list[str]] = {}
    for change in changes.clusters:
        new = None if hub_of(change.folder) else change.delta.writes.get(SYNC_FILE)
        old = new and changes.baseline.folder(change.folder).read(SYNC_FILE)
        if not new or not old or (after := _FOLLOWS.findall(new)) == (before := _FOLLOWS.findall(old)):
            continue
        if any(artifact for _, artifact in (*before, *after)):
            case = "source", "keeps what it runs, and gets no changes"
        else:
            case = (
                "branch",
                "follows the old branch" if after else "follows a branch that is no longer updated",
            )
        moving.setdefault(case, []).append(change.cluster)
    for (what, until), names in moving.items():
        hint = f"once this is pushed, apply it again; until then each cluster {until}"
        changes.warnings.warn(f"the {SYNC_FILE} of {join_names(names)} names another {what}", None, hint)


def require_room(checkout: Checkout) -> None:
    """Raises if origin can't have the clusters' branches, before it gets output that names them."""
    if remote_branches.origin_has(checkout, BRANCHES):
        raise ExternalError(
            f"origin has a branch '{BRANCHES}', so git can't make '{BRANCHES}/<cluster>'; nothing was pushed",
            hint="rename or delete that branch, and run the command again",
        )


def update_branches(checkout: Checkout, output: Path, branch: str, warnings: Problems) -> list[str]:
    """Updates the clusters' branches from origin's `branch`, which has HEAD, and returns those it moved.

    A branch that can't be updated doesn't stop the others: the error comes at the end.
    """
    prefix = checkout.relative(output)
    owner = Owner(branch, prefix.rstrip("/") or ".")
    moved: set[str] = set()
    before, said = None, ""
    behind: list[str] = []

    for number in range(_ROUNDS):
        tips = remote_branches.fetch_tips(checkout)
        source = remote_branches.fetch_source(checkout, branch)
        if (tips, source) == before:  # no one else was at work, so the refusals are the host's
            break
        before = tips, source
        plan = _Round(checkout, prefix, owner, source, tips)
        drafts = plan.drafts()
        commits = dict(zip(drafts, write_commits(checkout, list(drafts.values())), strict=True))
        done, said = remote_branches.push_branches(checkout, commits)
        moved.update(done)
        behind = sorted(drafts.keys() - done)
        if edited := [name for name in done if name in tips and tips[name].edited]:
            hint = "change the inputs instead; the edits are still in the branch's history"
            warnings.warn(f"hand edits on {join_names(edited)} were replaced by the output", None, hint)
        # A job that has since pushed a revert found nothing to do, so it is for this one to follow it.
        if not behind and (not done or remote_branches.fetch_source(checkout, branch) == source):
            break
        time.sleep(random.uniform(0, 0.25 * number))
    problems = Problems()
    if behind:
        problems.error(f"{join_names(behind)} could not be updated: {said}", None, remote_branches.HINT)
    for whose, names in plan.taken.items():
        hint = f"rename the cluster, or delete the branch if it is not needed; {remote_branches.HINT}"
        problems.error(
            f"{count(len(names), 'branch name')} in use by {whose}: {join_names(names)}", None, hint
        )
    if problems:
        error = ExternalError("")
        error.problems = [*problems, *warnings]
        raise error
    return sorted(moved)


class _Round:
    """What the branches lack, at one commit of the main branch."""

    def __init__(
        self, checkout: Checkout, prefix: str, owner: Owner, source: str, tips: dict[str, Tip]
    ) -> None:
        self._checkout = checkout
        self._prefix = prefix
        self._owner = owner
        self._source = source
        self._tips = tips
        self._empty = tree_id({}, source)
        self._alive: dict[Owner, bool] = {}
        self.taken: dict[str, list[str]] = {}  # the branches that are someone else's, by whose

    def drafts(self) -> dict[str, Draft]:
        """Returns the next commit of each branch that is behind."""
        prefix, tips = self._prefix, self._tips
        slices = slice_output(list_tree(self._checkout, self._source, prefix), prefix)
        wanted = {branch_of(cluster): part for cluster, part in slices.items()}
        due = {name: part for name, part in wanted.items() if self._is_due(name, part)}
        states = self._checkout.read_blobs(
            f"{commit}:{prefix}{part.folder}/{STATE_FILE}"
            for name, part in due.items()
            for commit in (self._source, *([tips[name].commit] if name in tips else ()))
        )
        drafts = {}
        for name, part in due.items():
            parent = tips[name].commit if name in tips else None
            old, new = (states.get(f"{x}:{prefix}{part.folder}/{STATE_FILE}") for x in (parent, self._source))
            drafts[name] = Draft(parent, part.content, self._message(name, _summary(name, old, new)))
        # Emptied, so that the source fails as the guard says. A slow job could bring a deleted branch back.
        for name, tip in tips.items():
            if name not in wanted and tip.owner == self._owner and tip.tree != self._empty:
                subject = commit_message({cluster_of_branch(name): (None, None)}).partition("\n")[0]
                drafts[name] = Draft(tip.commit, {}, self._message(name, f"{subject}\n"))
        return drafts

    def _is_due(self, name: str, part: Slice) -> bool:
        tip = self._tips.get(name)
        if tip is None:
            return True
        if tip.owner == self._owner:
            return tip.tree != tree_id(part.content, self._source)
        if tip.owner is None:
            self.taken.setdefault("work that stackgen didn't push", []).append(name)
        elif tip.tree != self._empty and self._is_alive(tip.owner):
            self.taken.setdefault(f"the output in '{tip.owner.output}' on {tip.owner.branch}", []).append(
                name
            )
        else:
            return True
        return False

    def _is_alive(self, other: Owner) -> bool:
        """Tells whether another output exists. If not, it was this one before a rename or a move."""
        if other not in self._alive:
            folder = "" if other.output == "." else other.output
            self._alive[other] = (
                queries.exists_at(self._checkout, self._source, folder)
                if other.branch == self._owner.branch
                else remote_branches.origin_has(self._checkout, other.branch)
            )
        return self._alive[other]

    def _message(self, name: str, summary: str) -> str:
        tip = self._tips.get(name)
        edited = "\nThis replaces hand edits on this branch.\n" if tip and tip.edited else ""
        return f"{summary}{edited}\n{self._owner.trailers(self._source)}"


def _summary(branch: str, old: bytes | None, new: bytes | None) -> str:
    """Returns a commit message with what changed for this cluster, however many commits it missed."""
    cluster, after = cluster_of_branch(branch), _state(new)
    if not after:
        return f"Render {cluster}: update the output\n"
    return commit_message({cluster: (_state(old), after)})


def _state(content: bytes | None) -> ClusterState | None:
    with suppress(InputError):  # a newer stackgen's output is copied like any other
        return parse_cluster_state(content, STATE_FILE) if content else None
    return None
