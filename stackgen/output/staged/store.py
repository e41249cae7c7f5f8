"""A fleet's rollout as origin has it: the output's commits, the state, and the clusters' branches.

The state is pushed first, and the branches catch up with it. They are read in the other order, so a branch
that someone moves in between refuses a push from an older state.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from stackgen.adapters.git import log, push, remote_branches
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.remote_branches import Owner, Tip
from stackgen.adapters.git.trees import FOLDER, Draft, Entry, blob_id, list_tree, tree_id, write_commits
from stackgen.base.errors import ExternalError, InputError, join_names
from stackgen.model.fleet_rollout import FleetRollout
from stackgen.model.layout import STATE_BRANCH, branch_of
from stackgen.output.staged.committed import CommittedOutputs, Place
from stackgen.output.staged.state_file import FILE, RESET, commits_in, dump_state, parse_state

UNREACHED = "nothing was moved; check the connection to origin, and your access"


@dataclass
class Store:
    checkout: Checkout
    owner: Owner
    tips: dict[str, Tip]  # by branch
    head: str | None  # of the state's branch
    outputs: CommittedOutputs
    _places: dict[tuple[str, str], Place | None] = field(default_factory=dict)
    _looked_at: dict[str, str] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(cls, checkout: Checkout, owner: Owner) -> Iterator[Store]:
        """Fetches all three, and deepens a shallow clone."""
        push.require_origin(checkout := Checkout(checkout.top))
        tips, (head, source) = remote_branches.fetch_in_order(
            checkout, (STATE_BRANCH, owner.branch), UNREACHED
        )
        if source and log.is_cut_off(checkout, source):
            message = f"the history of {owner.branch} can't be fetched whole"
            raise ExternalError(
                message, hint="a rollout needs it; check that origin is no shallow clone itself"
            )
        outputs = CommittedOutputs(checkout, prefix_of(owner), source) if source else None
        if not outputs or not outputs.commits:
            message = f"origin's {owner.branch} has no output in '{owner.output}'"
            raise InputError(message, hint="run `stackgen render --push`, or restore the branch")
        try:
            yield cls(checkout, owner, tips, head, outputs)
        finally:
            checkout.close()

    @classmethod
    def last_known(cls, checkout: Checkout, owner: Owner) -> Store | None:
        """Returns the branches as this clone last saw them, with no state. Close its checkout afterwards."""
        tips, source = (
            remote_branches.known_tips(checkout),
            remote_branches.known_head(checkout, owner.branch),
        )
        if not tips or not source:
            return None
        return cls(checkout, owner, tips, None, CommittedOutputs(checkout, prefix_of(owner), source))

    @property
    def path(self) -> str:
        """This is the state's file. Each fleet of a repository has its own."""
        return prefix_of(self.owner) + FILE

    @cached_property
    def content(self) -> bytes | None:
        return self.checkout.read_object(f"{self.head}:{self.path}") if self.head else None

    @property
    def serial(self) -> int:
        """This is the newest state that any cluster's branch was made from."""
        ours = (x for x in self.tips.values() if x.owner and x.owner.output == self.owner.output)
        return max((tip.serial for tip in ours), default=0)

    def tip_of(self, cluster: str) -> Tip | None:
        return self.tips.get(branch_of(cluster))

    def delivered(self, cluster: str) -> Place | None:
        """Finds a cluster's folder on its branch. Most hold it just as the commit that they name does."""
        if not (tip := self.tip_of(cluster)):
            return None
        if (cluster, tip.commit) not in self._places:
            outputs = self.outputs
            place = outputs.place(cluster, tip.source) if outputs.was_at(tip.source) else None
            files = {outputs.prefix + place.folder: Entry(FOLDER, place.tree)} if place else {}
            is_same = place and tree_id(files, tip.tree) == tip.tree
            self._places[cluster, tip.commit] = place if is_same else outputs.place(cluster, tip.commit)
        return self._places[cluster, tip.commit]

    @cached_property
    def empty_tree(self) -> str:
        return tree_id({}, self.outputs.head)

    def read(self) -> FleetRollout | None:
        """Returns the state, or None if no rollout has begun. It raises if the three don't fit."""
        state = None if self.content is None else parse_state(self.content, self.path)
        if self.serial > (state.serial if state else 0):
            what = "is older than the clusters' branches" if state else "is gone"
            message = f"the rollout's state on the branch {STATE_BRANCH} {what}; nothing was moved"
            raise ExternalError(message, hint=f"restore that branch, {RESET}")
        if not state or state.ended:
            return None
        if lost := sorted(x for x in set(commits_in(state)) if not self.outputs.has(x)):
            raise ExternalError(
                f"origin's {self.owner.branch} was rewritten, and lacks the commit {lost[0][:12]} that the "
                "rollout has seen; nothing was moved",
                hint=f"restore the branch, {RESET}",
            )
        self.outputs.adopted = state.adopted
        self._looked_at = {"seen": state.seen, "synced": state.synced}
        return state

    def require_untouched(self, state: FleetRollout) -> None:
        """Raises if someone else's commit has changed what a cluster's branch holds."""
        tips = ((name, tip) for name in state.clusters if (tip := self.tip_of(name)))
        others = ((name, tip) for name, tip in tips if tip.edited and tip.tree != state.clusters[name].tree)
        if edited := [branch_of(name) for name, tip in others if tip.tree != self._last_tree(tip)]:
            raise ExternalError(
                f"someone else has committed to {join_names(edited)}; nothing was moved",
                hint=f"revert that commit, and change the inputs instead; {RESET}",
            )

    def _last_tree(self, tip: Tip) -> str | None:
        return remote_branches.last_stamped_tree(self.checkout, tip.commit)

    def is_unchanged(self, state: FleetRollout) -> bool:
        """Tells whether a state differs from origin's only in which commits were looked at."""
        return dump_state(state.model_copy(update=self._looked_at)) == self.content

    def save(self, state: FleetRollout, message: str) -> str | None:
        """Pushes the state, and returns its commit; or None if someone else has pushed first."""
        state.serial, state.branch = max(state.serial, self.serial) + 1, self.owner.branch
        content = dump_state(state)
        others = list_tree(self.checkout, self.head, "") if self.head else {}
        files = {path: entry for path, entry in others.items() if not entry.is_folder}
        files[self.path] = Entry("100644", blob_id(content, self.outputs.head))
        (commit,) = write_commits(self.checkout, [Draft(self.head, files, message)], [content])
        done, said = remote_branches.push_branches(self.checkout, {STATE_BRANCH: commit})
        if done:
            self.head, self.content = commit, content
            return commit
        if self.is_current():
            raise ExternalError(f"{STATE_BRANCH} could not be updated: {said}", hint=UNREACHED)
        return None

    def is_current(self) -> bool:
        """Tells whether origin still has the state that was read or saved here."""
        return remote_branches.head_of(self.checkout, STATE_BRANCH, UNREACHED) == self.head


def prefix_of(owner: Owner) -> str:
    return "" if owner.output == "." else f"{owner.output}/"
