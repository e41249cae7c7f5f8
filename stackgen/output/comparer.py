"""Compare a batch of clusters with their folders, and compile no more than that takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from stackgen.base.errors import InputError
from stackgen.compiler.pipeline import Compiler
from stackgen.model.layout import ADDONS_FILE, STATE_FILE, SYNC_FILE
from stackgen.model.loss import Cause, Change, Consequence, Effect, Loss
from stackgen.output.cache import CacheEntry, Found, Lessons, RenderCache
from stackgen.output.change import ClusterChange, NewOutput, Review, Sides, new_output
from stackgen.output.folder import Delta
from stackgen.output.guard.allow_removal import apply_consents
from stackgen.output.guard.hubs import contract_of, folder_losses
from stackgen.output.guard.losses import find_losses
from stackgen.output.guard.machines import unkept_releases
from stackgen.output.guard.order import order_hazards
from stackgen.output.guard.reach import changed_addons, outside_rollouts
from stackgen.output.known import KnownOutput
from stackgen.output.packed import pack
from stackgen.output.splice import splice
from stackgen.output.state.cluster_state import ClusterState, dump_cluster_state
from stackgen.output.state.previous import PreviousState
from stackgen.output.state.reread import with_objects_reread

_LEAVING = (Change.OBJECT_LEAVES, Change.OBJECT_LEAVES_PAUSED)


@dataclass(frozen=True)
class Comparer:
    compiler: Compiler
    known: KnownOutput
    cache: RenderCache | None
    review: Review | None
    deep: bool
    packs: bool

    def clusters(self, names: Sequence[str]) -> list[tuple[ClusterChange, Lessons | None]]:
        """Compares a batch. Its last result carries what the cache should learn from all of them."""
        entries: dict[str, CacheEntry] = {}
        known = self._from_cache(names, entries)
        compiled = [self._compile(name, entries) for name in names if name not in known]
        self.known.baseline.prefetch({change.folder: new.files for change, new in compiled if new})
        for change, new in compiled:
            if new:
                self._compare(change, new)
        known |= {change.cluster: change for change, _ in compiled}
        if self.packs:
            deltas = [change.delta for change in known.values() if change.delta.writes]
            for delta, packed in zip(deltas, pack([x.writes for x in deltas]), strict=True):
                delta.writes = packed
        *others, last = (known[name] for name in names)
        return [
            *((change, None) for change in others),
            (last, self.cache.lessons(entries) if self.cache else None),
        ]

    def removals(self, paths: Sequence[str]) -> list[ClusterChange]:
        self.known.baseline.prefetch({path: {} for path in paths})
        return [*map(self._removal, paths)]

    def _compile(self, name: str, entries: dict[str, CacheEntry]) -> tuple[ClusterChange, NewOutput | None]:
        path, cache = self.compiler.fleet.clusters[name].folder, self.cache
        new, problems = new_output(self.compiler, name)
        if cache and new:
            contract, alone = contract_of(None, new.state), new.compiled.plan.read_alone
            if entry := cache.describe(name, cache.ids(new.files), problems, contract, alone):
                entries[name] = entry
        return ClusterChange(folder=path, problems=problems), new

    def _from_cache(self, names: Sequence[str], entries: dict[str, CacheEntry]) -> dict[str, ClusterChange]:
        """Returns the changes of the folders that are as they were rendered, and need not be built whole."""
        if not (cache := self.cache):
            return {}
        baseline, clusters = self.known.baseline, self.compiler.fleet.clusters
        found, changes = {}, {}
        for name, path in ((name, clusters[name].folder) for name in names):
            if each := cache.look_up(name, baseline.folder(path)):
                found[name], last = each, each.entry
                changes[name] = ClusterChange(
                    folder=path, problems=last.problems(), contract=last.hub_contract()
                )
        if cache.changed is None:
            return changes
        baseline.read_ahead({x.folder: (STATE_FILE, ADDONS_FILE) for x in changes.values()})
        sides = {x: done for x in found if (done := self._splice(cache, changes[x], found[x], entries))}
        if self.review:
            baseline.read_ahead({changes[name].folder: changes[name].written for name in sides})
            for name, both in sides.items():
                changes[name].review = self.review(changes[name], both)
        return {name: changes[name] for name in sides}

    def _splice(
        self, cache: RenderCache, change: ClusterChange, found: Found, entries: dict[str, CacheEntry]
    ) -> Sides | None:
        """Builds the changed addons into a folder, and guards the result, unless that is not enough."""
        name, folder = change.cluster, self.known.baseline.folder(change.folder)
        if not (spliced := splice(self.compiler, name, folder, change.problems, cache.changed or ())):
            return None
        (plan, old, new, files), ids = spliced, cache.ids(spliced.files)
        if entry := cache.describe(name, found.ids | ids, change.problems, change.contract, plan.read_alone):
            entries[name] = entry._replace(answers=found.entry.answers | entry.answers)
        writes = {path: content for path, content in files.items() if ids[path] != found.ids[path]}
        change.delta = Delta(state=writes.pop(STATE_FILE, None), writes=writes)
        change.status = "changed" if change.delta else "unchanged"
        if change.delta.state:
            self._guard(change, old, new, find_losses(old, new, plan, self.compiler.fleet.guarded_kinds))
        if self.deep and change.delta:
            from stackgen.output.inside import read_change, spliced_side

            last = folder.tree()
            change.unbuilt = read_change(last, old, spliced_side(last | files, new, plan), new, plan)
        return Sides(folder, old, new, plan)

    def _guard(
        self, change: ClusterChange, old: ClusterState | None, new: ClusterState, losses: list[Loss]
    ) -> None:
        """Notes on a change its losses, with their consent, and what else is risky about it."""
        fleet, staged = self.compiler.fleet, self.compiler.fleet.rollout.is_staged
        losses += unkept_releases(change.folder, old, new, fleet, ()) if old else ()
        change.losses = apply_consents(losses, old, new, fleet)
        change.hazards = [*order_hazards(old, new, fleet.guarded_kinds, staged=staged)] if old else []
        change.digests = {name: x["digest"] for name, x in new["addons"].items() if staged}
        change.subscribed = outside_rollouts(old, new, resynced=SYNC_FILE in change.delta.writes)
        change.unreleased = changed_addons(old, new) if old and change.subscribed else []

    def _compare(self, change: ClusterChange, new: NewOutput) -> None:
        folder, files = self.known.baseline.folder(change.folder), new.compiled.rendered.files
        old: ClusterState | None = new.state
        if folder.holds(STATE_FILE, new.files[STATE_FILE]):
            change.delta = folder.compare(files, files)
            change.status = "changed" if change.delta else "unchanged"
        else:
            try:
                previous = self.known.previous(change.folder)
            except InputError as error:
                change.problems = error.problems
                return
            old, change.status = previous.state, "changed" if previous.owned else "added"
            change.delta = _with_state(folder.compare(files, previous.owned), previous, new.files[STATE_FILE])
            kinds = self.compiler.fleet.guarded_kinds
            losses = (
                find_losses(old, new.state, new.compiled.plan, kinds)
                if old
                else self._unknown(change, previous)
            )
            leaving = {loss.addon for loss in losses if loss.cause.change in _LEAVING}
            if old and leaving and not previous.pieced:
                old = with_objects_reread(old, folder.as_files(), leaving)
                losses = find_losses(old, new.state, new.compiled.plan, kinds)
            self._guard(change, old, new.state, losses)
        change.contract = contract_of(old, new.state)
        if self.deep and change.delta:
            from stackgen.deep.content.sides import side_of
            from stackgen.output.inside import read_change

            change.unbuilt = read_change(
                folder.tree(), old, side_of(new.compiled), new.state, new.compiled.plan
            )
        if self.review:
            change.review = self.review(
                change, Sides(folder, old, new.state, new.compiled.plan, new.compiled)
            )

    def _removal(self, path: str) -> ClusterChange:
        baseline, fleet = self.known.baseline, self.compiler.fleet
        folder, previous = baseline.folder(path), self.known.previous(path)
        old, delta = previous.state, folder.compare({}, previous.owned)
        if old and previous.pieced and delta:
            delta.interim = dump_cluster_state(old)
        delta.deletes += [STATE_FILE] if folder.has_state() or delta.interim else []
        change = ClusterChange(folder=path, status="removed", delta=delta)
        if delta or not baseline.was_removed(path):
            losses = (
                folder_losses(path, old, fleet, self.known.removed)
                if old
                else self._unknown(change, previous)
            )
            losses += unkept_releases(path, old, None, fleet, self.known.removed) if old else ()
            change.losses = apply_consents(losses, old, None, fleet)
        if self.review:
            change.review = self.review(change, Sides(folder, old, None, None))
        return change

    def _unknown(self, change: ClusterChange, previous: PreviousState) -> list[Loss]:
        """Returns the loss of a cluster that may have had output of which nothing is known."""
        if not previous.unknown and not self.known.blind:
            return []
        cause = Cause(Change.STATE_DAMAGED if previous.unknown else Change.HISTORY_MISSING)
        return [Loss(change.cluster, "*", cause, Consequence(Effect.UNKNOWN))]


def _with_state(delta: Delta, previous: PreviousState, state: bytes) -> Delta:
    """Adds the new state file to `delta`, and an interim one if a crash could leave files unowned."""
    delta.state = state
    if not previous.state:
        delta.interim = state
    elif previous.pieced or not previous.owned.issuperset(delta.writes):
        delta.interim = dump_cluster_state(
            {**previous.state, "files": sorted({*previous.owned, *delta.writes})}
        )
    return delta
