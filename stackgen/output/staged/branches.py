"""Bring the clusters' branches up to a rollout's state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from stackgen.adapters.git import remote_branches
from stackgen.adapters.git.remote_branches import Tip
from stackgen.adapters.git.trees import Draft, tree_id, write_commits
from stackgen.base.errors import ExternalError, join_names
from stackgen.model.fleet_rollout import Edition, FleetRollout, Member
from stackgen.model.layout import STATE_FILE, branch_of, hub_of
from stackgen.output.staged.assemble import Assembled, assemble
from stackgen.output.staged.store import UNREACHED, Store
from stackgen.output.summary import commit_message

Given = dict[str, tuple[Edition, Edition, Edition | None]]
"""By cluster, these are the editions that its branch and its hub's are made from."""


def given(state: FleetRollout) -> Given:
    return {name: (x.edition, x.good, x.returned) for name, x in state.clusters.items()}


@dataclass
class Branches:
    store: Store
    state: FleetRollout
    moved: list[str] = field(default_factory=list)  # the branches that were pushed
    refusal: str = ""  # what git said of the others
    _assembled: dict[str, Assembled] = field(default_factory=dict)

    def behind(self) -> list[str]:
        """Lists the clusters whose branches don't hold what the state says."""
        tips = ((name, member, self.store.tip_of(name)) for name, member in self.state.clusters.items())
        return [
            name for name, member, tip in tips if (tip.tree if tip else self.store.empty_tree) != member.tree
        ]

    def emptied(self) -> list[str]:
        """Lists the clusters that have left, once their branches and their hubs' show it."""
        behind, members = set(self.behind()), self.state.clusters.items()
        return [name for name, x in members if x.tree == self.store.empty_tree and not behind & {name, x.hub}]

    def work_out(self, before: Given) -> None:
        """Notes in the state what each branch is to hold, for the members that differ from `before`."""
        members, now, self._assembled = self.state.clusters, given(self.state), {}
        touched = {name for name in members if now[name] != before.get(name)}
        hubs = {members[name].hub for name in touched}
        for name in (moved := {x for x in touched if x not in before or now[x][0] != before[x][0]}):
            if content := self.store.outputs.content(name, members[name].edition):
                members[name].hub = hub_of(content.folder)
        for name in sorted(moved | members.keys() & (hubs | {members[name].hub for name in touched})):
            files = self._assemble(name).files
            if not self._is_as_good(name):
                members[name].tree = tree_id(files, self.store.outputs.head)

    def catch_up(self) -> list[str]:
        """Pushes the branches that are behind, and returns their clusters. Others may refuse."""
        store, members = self.store, self.state.clusters
        names = self.behind()
        self.require_own(names)
        # A new spoke's branch is there before its hub asks, and a hub has what its spokes will wait for.
        names.sort(key=lambda name: (store.tip_of(name) is not None, members[name].hub is not None))
        drafts = {}
        for name in names:
            part, tip = self._assemble(name), store.tip_of(name)
            members[name].tree = tree_id(part.files, store.outputs.head)
            if members[name].tree != (tip.tree if tip else store.empty_tree):
                drafts[name] = Draft(tip and tip.commit, part.files, self._message(name, part))
        blobs = dict.fromkeys(blob for name in drafts for blob in self._assembled[name].blobs)
        commits = dict(zip(drafts, write_commits(store.checkout, [*drafts.values()], blobs), strict=True))
        done, self.refusal = remote_branches.push_branches(
            store.checkout, {branch_of(name): commit for name, commit in commits.items()}
        )
        self.moved += done
        pushed = [name for name in commits if branch_of(name) in set(done)]
        for name in pushed:
            store.tips[branch_of(name)] = Tip(
                commits[name], members[name].tree, store.owner, False, self.state.serial
            )
        if len(pushed) < len(commits):  # another step may have pushed the same files first
            tips = remote_branches.fetch_tips(store.checkout, UNREACHED)
            theirs = ((name, tips.get(branch_of(name))) for name in commits)
            store.tips |= {branch_of(name): x for name, x in theirs if x and x.tree == members[name].tree}
        return pushed

    def error(self) -> ExternalError | None:
        """Returns the error for the branches that are still behind."""
        if not (names := [*map(branch_of, self.behind())]):
            return None
        hint = "the rollout's state is pushed, and the next step tries again"
        return ExternalError(f"{join_names(names)} could not be updated: {self.refusal}", hint=hint)

    def require_own(self, clusters: Iterable[str]) -> None:
        """Raises if one of these clusters' branches is someone else's."""
        store = self.store
        tips = {branch_of(name): tip for name in clusters if (tip := store.tip_of(name))}
        foreign = (x for x, tip in tips.items() if not tip.owner or tip.owner.output != store.owner.output)
        if taken := [name for name in foreign if tips[name].tree != store.empty_tree]:
            raise ExternalError(
                f"{join_names(taken)} is in use by another output, or by work that stackgen didn't push",
                hint="rename the cluster, or delete the branch if it is not needed",
            )

    def _assemble(self, name: str) -> Assembled:
        if name not in self._assembled:
            edition = self.state.clusters[name].edition
            self._assembled[name] = assemble(self.store.outputs, name, edition, self._spokes(name))
        return self._assembled[name]

    def _spokes(self, hub: str) -> Mapping[str, Member]:
        return {name: member for name, member in self.state.clusters.items() if member.hub == hub}

    def _is_as_good(self, name: str) -> bool:
        """Tells whether a branch differs from its edition only in what no verdict reads of its state."""
        outputs, part, tip = self.store.outputs, self._assemble(name), self.store.tip_of(name)
        place = self.store.delivered(name)
        if not tip or not place or not part.state or not (old := outputs.state(place)):
            return False
        files = part.files | {
            f"{outputs.prefix}{part.folder}/{STATE_FILE}": outputs.entries(place.tree)[STATE_FILE]
        }
        if old.get("waiting") != part.state.get("waiting") or tree_id(files, tip.tree) != tip.tree:
            return False
        self.state.clusters[name].tree = tip.tree
        return True

    def _message(self, name: str, part: Assembled) -> str:
        outputs, edition = self.store.outputs, self.state.clusters[name].edition
        place = self.store.delivered(name)
        summary = commit_message({name: (outputs.state(place) if place else None, part.state)})
        others = "".join(
            f"Stackgen-Addon: {addon} {commit}\n" for addon, commit in edition.pinned + edition.leaving
        )
        trailers = f"{self.store.owner.trailers(edition.commit)}Stackgen-State: {self.state.serial}\n"
        return f"{summary}\n{trailers}{others}"
