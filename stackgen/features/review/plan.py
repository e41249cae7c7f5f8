"""What the inputs render to now, against the output committed at a revision."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stackgen.adapters.disk.cache import is_cache_on
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.disk.observed import ObservedFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, StackgenError, join_names
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import Following, Preview, at_targets, empty_wave_problems, followers
from stackgen.features.review.compiled_baseline import CompiledBaseline
from stackgen.features.review.stops import all_stops
from stackgen.features.review.waves import Ways
from stackgen.model.digest import digest_of_change, digest_of_edits
from stackgen.model.fleet import Fleet
from stackgen.model.layout import SYNC_FILE, cluster_in, hub_of
from stackgen.model.loss import Change, ConsentStatus, Loss
from stackgen.output.baseline import Baseline
from stackgen.output.cache import RenderCache
from stackgen.output.change import ClusterChange, Sides
from stackgen.output.changeset import ChangeSet, compare
from stackgen.output.diff.changes import FLAGS, AddonChange, Flag, FleetPlan, Notice
from stackgen.output.diff.cluster import cluster_changes
from stackgen.output.diff.grouping import Labels, group_changes
from stackgen.output.enforce import enforce, files_in_the_way, waves_skipped_by
from stackgen.output.folder import Delta
from stackgen.output.guard.wording import advice, change_text, effect_text, headline, remedy
from stackgen.output.location import output_folder
from stackgen.output.options import Depth, RenderOptions
from stackgen.output.revision import AtRevision


@dataclass(frozen=True)
class _Review:
    digest: str  # empty if nothing changes
    changes: list[AddonChange]
    addons: list[str]  # those that stay
    immediate: Collection[str] = ()
    resynced: bool = False  # the sync.yaml that someone must apply changes
    was_staged: bool = False  # the earlier output is from `scope: fleet`


def plan(root: Path, options: RenderOptions, base: str, reporter: Reporter) -> tuple[FleetPlan, Problems]:
    """Returns what a render with these options would do to the output at `base`, and the inputs' warnings.

    The plan's `ahead` is what the steps of rollouts will then do to that render.
    """
    files = ObservedFiles(DiskFiles(root))
    compiler = Compiler.load(files, options.selection, cached=is_cache_on())
    compiler.problems.add(empty_wave_problems(compiler.fleet))
    output = output_folder(root, options.output, compiler.fleet.output)
    baseline = AtRevision.load(output, base, root=None if options.output else root)
    result = plan_against(compiler, baseline, options, reporter, cache=RenderCache.load(files, compiler))
    result.base = baseline.commit or ""
    fleet = compiler.fleet
    following = followers(fleet, Problems()) if fleet.states else {}
    preview, result.rollouts = at_targets(fleet, following)
    if preview.clusters:
        result.ahead = plan_preview(compiler, preview, baseline, reporter, options, compiler.problems)
        _judge_stop_by_stop(result.ahead, compiler, following, baseline, reporter, options)
        result.refused |= result.ahead.refused
    return result, compiler.problems


def _judge_stop_by_stop(
    ahead: FleetPlan,
    compiler: Compiler,
    following: Following,
    others: Baseline,
    reporter: Reporter,
    asked: RenderOptions,
) -> None:
    """Where clusters reach a target through stops, puts the losses of those moves in place of the jump's."""
    if not (ways := all_stops(compiler, following)):
        return
    ahead.destructive, ahead.refused = [], False
    for index in range(max(map(len, ways.values())) + 1):
        stops = {key: way[index] for key, way in ways.items() if index < len(way)}
        preview, _ = at_targets(compiler.fleet, following, stops)
        move = plan_preview(compiler, preview, others, reporter, asked)
        ahead.destructive += move.destructive
        ahead.refused |= move.refused
        compiler = compiler.using(preview.fleet)
    alike: dict[str, list[str]] = {}
    for (stack, cluster), way in ways.items():
        alike.setdefault(f"{stack} stops at {', '.join(way)} on the way, for maxMinorStep", []).append(
            cluster
        )
    labels = _labels(compiler.fleet)
    ahead.flags += [
        Notice("stops", "", "{where}", text, labels.where(names)) for text, names in alike.items()
    ]


def plan_preview(
    compiler: Compiler,
    preview: Preview,
    others: Baseline,
    reporter: Reporter,
    asked: RenderOptions,
    warnings: Problems | None = None,
) -> FleetPlan:
    """Compares a preview with what `compiler` renders. Its clusters move in waves, so none is skipped.

    `warnings` gains those that only the preview has.
    """
    ahead = compiler.using(preview.fleet)
    baseline, options = (
        CompiledBaseline(compiler, others),
        RenderOptions(deep=asked.deep, sample=asked.sample),
    )
    try:
        found = plan_against(ahead, baseline, options, reporter, only=preview.clusters)
    except InputError as error:
        raise InputError.of(preview.explain(x for x in error.problems if not x.warning)) from None
    if warnings is not None:
        known = {(x.message, x.cluster, x.addon) for x in warnings}
        new = [x for x in ahead.problems if (x.message, x.cluster, x.addon) not in known]
        warnings.add(replace(x, message=f"once the rollouts have finished, {x.message}") for x in new)
    return replace(found, digest="")  # no one render makes this change


def plan_against(
    compiler: Compiler,
    baseline: Baseline,
    options: RenderOptions,
    reporter: Reporter,
    *,
    only: list[str] | None = None,
    cache: RenderCache | None = None,
) -> FleetPlan:
    """Compares the selected clusters with a baseline. With `only`, it is rollouts that change those."""
    review, depth = _review_content if only else _review, Depth(for_review=True, sample=options.sample)
    changes = compare(
        compiler,
        baseline,
        reporter,
        only=only,
        cache=cache,
        review=review,
        deep=options.deep,
        depth=depth,
        doing="Planning",
    )
    for change in changes.clusters if only else ():
        change.subscribed = []
        # A hub drops a release once all its spokes have left it, be they selected or not.
        change.losses = [x for x in change.losses if not x.serves and x.cause.change != Change.HUB_WITHDRAWS]
    result = _describe(changes, options)
    if changes.deep:
        from stackgen.features.deep.plan import changes_inside

        result.inside, result.objects = changes_inside(changes, _labels(compiler.fleet))
    return result


def _review(change: ClusterChange, sides: Sides) -> _Review:
    """Describes one cluster's change, and drops its files, which a plan doesn't write."""
    folder, old, new, planned, _ = sides
    staying = [name for name in new["addons"] if old and name in old["addons"]] if new else []
    if not change.delta:
        return _Review("", [], staying)
    edits, change.delta = folder.edits(change.delta), Delta(foreign=change.delta.foreign)
    described = cluster_changes(edits, old, new, planned, cached=is_cache_on())
    facts = (old["addons"] if old else {}) | (new["addons"] if new else {})
    return _Review(
        digest_of_edits(edits),
        described,
        staying,
        immediate=[name for name, addon in facts.items() if addon.get("immediate")],
        resynced=all(edits.get(SYNC_FILE, (None,))) and not hub_of(change.folder),
        was_staged=bool(old and "wave" in old),
    )


def _review_content(change: ClusterChange, sides: Sides) -> _Review:
    """Is like `_review`, but another release's name in the state file is no change by itself."""
    if not change.delta.writes and not change.delta.deletes:
        change.delta = Delta()
    return _review(change, sides)


def _describe(changes: ChangeSet, options: RenderOptions) -> FleetPlan:
    labels = _labels(changes.fleet)
    having: dict[str, set[str]] = {}
    by_cluster: dict[str, list[AddonChange]] = {}
    for change in changes.clusters:
        by_cluster.setdefault(change.cluster, []).extend(change.review.changes)
        for addon in change.review.addons:
            having.setdefault(addon, set()).add(change.cluster)
    digests = {change.folder: change.review.digest for change in changes.clusters if change.review.digest}
    result = FleetPlan(
        digest=digest_of_change(digests),
        total=len(by_cluster),
        changed=sorted(set(map(cluster_in, digests))),
        destructive=_destructive(changes.losses(), labels),
        flags=[*_in_the_way(changes, labels), *_flags(changes, labels), *_waves(changes, labels)],
        groups=group_changes(by_cluster, having, labels),
        refused=_is_refused(changes, options),
    )
    if changes.fleet.rollout.is_staged:
        ways = Ways(changes.fleet, {change.cluster: change.review.immediate for change in changes.clusters})
        result.flags += ways.warnings(
            by_cluster, [x.cluster for x in changes.clusters if x.review.resynced], labels
        )
        for group in result.groups:
            group.is_staged, group.first_wave = True, ways.first_wave(group)
    elif behind := _released_at_once(changes):
        text = "without `rollout.scope: fleet`, they get all that is queued or held at once"
        result.flags.append(Notice("waves", "", "{where}", text, labels.where(behind), needs_consent=True))
        result.refused |= not options.skip_waves
    return result


def _released_at_once(changes: ChangeSet) -> list[str]:
    """Lists the clusters that would move because the fleet leaves `scope: fleet`."""
    if changes.fleet.rollout.is_staged or not any(x.review.was_staged for x in changes.clusters):
        return []
    from stackgen.output.staged.delivered import clusters_behind

    return clusters_behind(changes.fleet.repository, changes.baseline.output)


def _is_refused(changes: ChangeSet, options: RenderOptions) -> bool:
    try:
        enforce(changes, options, lambda _: False)
    except StackgenError:
        return True
    return False


def _labels(fleet: Fleet) -> Labels:
    return Labels({name: cluster.labels for name, cluster in fleet.clusters.items()})


def _destructive(losses: Iterable[Loss], labels: Labels) -> list[Notice]:
    shared: dict[tuple[str, str, str, ConsentStatus, str, str], list[str]] = {}
    for loss in losses:
        detail = f"{change_text(loss)}; {effect_text(loss)}"
        instead = remedy(loss) if loss.consent.state == "impossible" else ""
        shared.setdefault(
            (loss.addon, headline(loss), detail, loss.consent, instead, advice(loss)), []
        ).append(loss.cluster)
    return [
        Notice(
            "destructive",
            addon,
            summary,
            detail,
            labels.where(names),
            needs_consent=consent.state != "given",
            consent=consent,
            remedy=instead,
            advice=safe_way if consent.state == "needed" else "",
        )
        for (addon, summary, detail, consent, instead, safe_way), names in sorted(
            shared.items(), key=lambda x: x[0][1].startswith("leaves")
        )
    ]


def _flags(changes: ChangeSet, labels: Labels) -> list[Notice]:
    shared: dict[tuple[int, str, Flag], list[str]] = {}
    for change in changes.clusters:
        flags = [(each.addon, flag) for each in change.review.changes for flag in each.flags]
        flags += [(addon, Flag("order", f"{why}; {how}")) for addon, why, how in change.hazards]
        for addon, flag in flags:
            shared.setdefault((FLAGS.index(flag.kind), addon, flag), []).append(change.cluster)
    return [
        Notice(flag.kind, addon, f"{addon} on {{where}}", flag.message, labels.where(names))
        for (_, addon, flag), names in sorted(shared.items())
    ]


def _waves(changes: ChangeSet, labels: Labels) -> Iterator[Notice]:
    for each in waves_skipped_by(changes):
        yield Notice(
            "waves", "", "{where}", each.message, labels.where(each.clusters), needs_consent=each.strict
        )


def _in_the_way(changes: ChangeSet, labels: Labels) -> Iterator[Notice]:
    if files := files_in_the_way(changes):
        where = labels.where(change.cluster for change in changes.clusters if change.delta.foreign)
        detail = f"files that stackgen didn't write are in the way: {join_names(files)}"
        yield Notice("in-the-way", "", "{where}", detail, where, remedy="move them")
