"""The one comparison: what the inputs would change in the output, and what that would cost each cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from stackgen.adapters.parallel import Reporter, map_batches
from stackgen.base import limits
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.model.files import FileTree
from stackgen.model.fleet import Fleet
from stackgen.model.layout import STATE_FILE, SYNC_FILE, cluster_in
from stackgen.model.loss import Cause, Change, Consequence, Effect, Loss
from stackgen.output.baseline import Baseline
from stackgen.output.cache import CacheEntry, Found, Lessons, RenderCache
from stackgen.output.folder import Delta, Folder
from stackgen.output.guard.allow_removal import apply_consents, mark_consents_used
from stackgen.output.guard.hubs import HubContract, check_contracts, contract_of, folder_losses, stranded
from stackgen.output.guard.losses import find_losses
from stackgen.output.guard.machines import unkept_releases
from stackgen.output.guard.order import order_hazards
from stackgen.output.guard.reach import changed_addons, outside_rollouts
from stackgen.output.guard.renames import under_new_names
from stackgen.output.known import KnownOutput, find_known_output
from stackgen.output.options import Depth
from stackgen.output.packed import pack
from stackgen.output.splice import splice
from stackgen.output.state.cluster_state import ClusterState, dump_cluster_state
from stackgen.output.state.derive import state_of
from stackgen.output.state.previous import PreviousState
from stackgen.output.state.reread import with_objects_reread
from stackgen.output.state.waves import with_wave

if TYPE_CHECKING:  # building takes long to import
    from stackgen.output.inside import Inside, Unbuilt

_LEAVING = (Change.OBJECT_LEAVES, Change.OBJECT_LEAVES_PAUSED)
_MOST_UNPACKED = 2000  # clusters; all output is held until the guard has seen the last of it


@dataclass(kw_only=True)
class ClusterChange:
    """What happens to one cluster's folder."""

    folder: str
    status: Literal["unchanged", "added", "changed", "removed"] = "unchanged"
    delta: Delta = field(default_factory=Delta)
    losses: list[Loss] = field(default_factory=list)
    hazards: list[tuple[str, str, str]] = field(default_factory=list)  # addon, why the order matters, hint
    problems: list[Problem] = field(default_factory=list)
    subscribed: list[str] = field(default_factory=list)  # its channels' stacks, if no rollout made this
    unreleased: list[str] = field(default_factory=list)  # the addons that change past those waves
    contract: HubContract | None = None
    digests: dict[str, str] = field(default_factory=dict)  # the new ones by addon, under `scope: fleet`
    unbuilt: Unbuilt | None = None  # only until a deep comparison has built it
    inside: Inside | None = None
    is_left_out: bool = False  # of a sample
    review: Any = None  # what the `review` of `compare` returned

    @property
    def cluster(self) -> str:
        return cluster_in(self.folder)

    @property
    def is_stale(self) -> bool:
        """Tells whether the folder differs from what the inputs render to, stray files included."""
        return bool(self.delta or self.delta.strays)

    @property
    def written(self) -> list[str]:
        return [*self.delta.writes, *([STATE_FILE] if self.delta.state else [])]


@dataclass(frozen=True)
class ChangeSet:
    """The selected clusters of a fleet against a baseline, and the folders that go."""

    fleet: Fleet
    baseline: Baseline
    clusters: list[ClusterChange]
    warnings: Problems
    deep: bool = False

    def losses(self) -> Iterator[Loss]:
        return (loss for change in self.clusters for loss in change.losses)


class NewOutput(NamedTuple):
    """What one cluster's folder should hold."""

    compiled: Compiled
    state: ClusterState
    files: FileTree  # with the state file


class Sides(NamedTuple):
    """Both sides of one cluster's change. They are too big to keep, so only a `review` sees them."""

    folder: Folder
    old: ClusterState | None
    new: NewOutput | None


Review = Callable[[ClusterChange, Sides], Any]


def compare(
    compiler: Compiler,
    baseline: Baseline,
    reporter: Reporter,
    *,
    only: list[str] | None = None,
    cache: RenderCache | None = None,
    review: Review | None = None,
    deep: bool | None = None,
    depth: Depth | None = None,
    doing: str = "Rendering",
) -> ChangeSet:
    """Compiles the selected clusters, or `only` those, and compares each with the baseline.

    It raises if any has errors, and writes nothing. `review` runs on each cluster, in a worker process.
    `deep` also builds both sides of each changed addon, and by default the fleet's setting decides that.
    """
    known = find_known_output(compiler, baseline, only)
    names = list(compiler.fleet.clusters) if only is None else only
    deep = compiler.fleet.deep if deep is None else deep
    comparer = _Comparer(compiler, known, cache, review, deep=deep, packs=len(names) > _MOST_UNPACKED)
    results = map_batches(comparer.clusters, names, doing, reporter)
    if cache:
        cache.save(lessons for _, lessons in results if lessons)
    changes = [change for change, _ in results]
    compiler.problems.add(problem for change in changes for problem in change.problems)
    compiler.problems.raise_errors()
    if deep:
        _add_inner_losses(compiler, changes, depth or Depth(), reporter)
    changes += map_batches(comparer.removals, known.removed, doing, reporter)
    _add_hub_losses(changes, known, compiler.problems)
    if compiler.fleet.rollout.is_staged:
        _drop_undelivered_losses(changes, compiler.fleet, baseline)
    return ChangeSet(compiler.fleet, baseline, changes, compiler.problems, deep)


def new_output(compiler: Compiler, name: str) -> tuple[NewOutput | None, list[Problem]]:
    """Compiles one cluster's folder, and returns it with its problems. With errors there is no result."""
    compiled, problems = compiler.compile(name)
    if not compiled:
        return None, problems
    state = with_wave(state_of(compiled.rendered, compiled.plan), compiled.plan, compiler.fleet)
    state = mark_consents_used(state, name, compiler.fleet)
    files = {**compiled.rendered.files, STATE_FILE: dump_cluster_state(state)}
    if len(files[STATE_FILE]) > limits.FILE_BYTES:
        message = f"{STATE_FILE} would be over {limits.FILE_BYTES >> 20} MiB"
        mark, hint = compiled.plan.cluster.layer.mark, "give the cluster fewer objects and files"
        return None, [*problems, Problem(message, mark, hint, cluster=name)]
    return NewOutput(compiled, state, files), problems


def _add_inner_losses(
    compiler: Compiler, changes: list[ClusterChange], depth: Depth, reporter: Reporter
) -> None:
    from stackgen.output.inside import look_inside

    found = look_inside(compiler, {x.cluster: x.unbuilt for x in changes if x.unbuilt}, depth, reporter)
    for change in changes:
        unbuilt, change.unbuilt, change.inside = change.unbuilt, None, found.get(change.cluster)
        change.is_left_out = bool(unbuilt and not change.inside)
        if unbuilt and unbuilt.old and change.inside:
            old, new = unbuilt.old, unbuilt.new
            verdict, known = change.inside.verdict, len(change.losses)
            losses = verdict.added_to(change.losses, change.cluster, under_new_names(old, new), new)
            change.losses = losses[:known] + apply_consents(losses[known:], old, new, compiler.fleet)
            change.hazards += verdict.hazards


def _drop_undelivered_losses(changes: list[ClusterChange], fleet: Fleet, baseline: Baseline) -> None:
    """Drops the losses that only undo what a cluster never received, or has been taken back from."""
    asking = [x for x in changes if x.digests and any(loss.consent.state != "given" for loss in x.losses)]
    if not asking:
        return
    from stackgen.output.staged.delivered import delivered_digests

    delivered = delivered_digests(fleet.repository, baseline.output, [x.cluster for x in asking])
    for change in (change for change in asking if change.cluster in delivered):
        has = delivered[change.cluster]
        change.losses = [x for x in change.losses if not x.is_undone(has, change.digests)]


def _add_hub_losses(changes: list[ClusterChange], known: KnownOutput, problems: Problems) -> None:
    by_folder = {change.folder: change for change in changes}
    contracts = {change.folder: change.contract for change in changes}
    withdraws = any(contract and contract.withdrawn for contract in contracts.values())
    others = known.followed() if withdraws else known.present
    for loss in (
        *check_contracts(contracts, others, known.staying, problems),
        *stranded(set(known.swept) - {*by_folder, *others}, by_folder),
    ):
        by_folder[loss.cluster].losses.append(loss)


@dataclass(frozen=True)
class _Comparer:
    compiler: Compiler
    known: KnownOutput
    cache: RenderCache | None
    review: Review | None
    deep: bool
    packs: bool

    def clusters(self, names: Sequence[str]) -> list[tuple[ClusterChange, Lessons | None]]:
        """Compares a batch. Its last result carries what the cache should learn from all of them."""
        entries: dict[str, CacheEntry] = {}
        compiled = [self._compile(name, entries) for name in names]
        self.known.baseline.prefetch({change.folder: new.files for change, new in compiled if new})
        for change, new in compiled:
            if new:
                self._compare(change, new)
        if self.packs:
            deltas = [change.delta for change, _ in compiled if change.delta.writes]
            for delta, packed in zip(deltas, pack([x.writes for x in deltas]), strict=True):
                delta.writes = packed
        *others, last = (change for change, _ in compiled)
        return [
            *((change, None) for change in others),
            (last, self.cache.lessons(entries) if self.cache else None),
        ]

    def removals(self, paths: Sequence[str]) -> list[ClusterChange]:
        self.known.baseline.prefetch({path: {} for path in paths})
        return [*map(self._removal, paths)]

    def _compile(self, name: str, entries: dict[str, CacheEntry]) -> tuple[ClusterChange, NewOutput | None]:
        path, cache = self.compiler.fleet.clusters[name].folder, self.cache
        found = cache.look_up(name) if cache and not (self.deep and cache.changed is not None) else None
        if cache and found and (change := self._from_cache(cache, name, found, entries)):
            return change, None
        new, problems = new_output(self.compiler, name)
        if cache and new:
            contract, alone = contract_of(None, new.state), new.compiled.plan.read_alone
            if entry := cache.describe(name, cache.digests(new.files), problems, contract, alone):
                entries[name] = entry
        return ClusterChange(folder=path, problems=problems), new

    def _from_cache(
        self, cache: RenderCache, name: str, found: Found, entries: dict[str, CacheEntry]
    ) -> ClusterChange | None:
        """Returns the change of a folder that is as it was rendered, unless all must be compiled."""
        known, path = found.entry, self.compiler.fleet.clusters[name].folder
        change = ClusterChange(folder=path, problems=known.problems(), contract=known.hub_contract())
        if cache.changed is None:
            return change
        if not (spliced := splice(self.compiler, name, found.files, change.problems, cache.changed)):
            return None
        plan, old, new, files = spliced
        digests = found.digests | cache.digests(files)
        if entry := cache.describe(name, digests, change.problems, change.contract, plan.read_alone):
            entries[name] = entry._replace(answers=known.answers | entry.answers)
        writes = {path: content for path, content in files.items() if path != STATE_FILE}
        change.delta = Delta(writes=writes, state=files.get(STATE_FILE))
        change.status = "changed" if change.delta else "unchanged"
        if change.delta.state:
            self._guard(change, old, new, find_losses(old, new, plan, self.compiler.fleet.guarded_kinds))
        return change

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
            from stackgen.output.inside import read_change

            change.unbuilt = read_change(folder.tree(), old, new.compiled, new.state)
        if self.review:
            change.review = self.review(change, Sides(folder, old, new))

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
            change.review = self.review(change, Sides(folder, old, None))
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
