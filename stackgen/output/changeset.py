"""The one comparison: what the inputs would change in the output, and what that would cost each cluster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stackgen.adapters.parallel import Reporter, map_batches
from stackgen.base.errors import Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.fleet import Fleet
from stackgen.model.loss import Loss
from stackgen.output.baseline import Baseline
from stackgen.output.cache import RenderCache
from stackgen.output.change import ClusterChange, Review
from stackgen.output.comparer import Comparer
from stackgen.output.guard.allow_removal import apply_consents
from stackgen.output.guard.hubs import check_contracts, stranded
from stackgen.output.guard.renames import under_new_names
from stackgen.output.known import KnownOutput, find_known_output
from stackgen.output.options import Depth

_MOST_UNPACKED = 2000  # clusters; all output is held until the guard has seen the last of it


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
    if cache and review and cache.changed is None:  # a review needs each cluster's plan
        cache = replace(cache, changed=set())
    comparer = Comparer(compiler, known, cache, review, deep=deep, packs=len(names) > _MOST_UNPACKED)
    results = map_batches(comparer.clusters, names, doing, reporter)
    if cache and not review:  # the record must go on describing the output that a review leaves as it is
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
