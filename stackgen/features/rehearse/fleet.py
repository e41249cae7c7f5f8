"""Find the distinct changes that the inputs make to a fleet, and rehearse each on one cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.adapters.tools.kubernetes import nearest, pinned_versions
from stackgen.base.errors import InputError, Problems, join_names
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import at_targets, followers
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.plane import Plane
from stackgen.features.rehearse.rehearsal import DEFAULT_TIMEOUT, rehearse_change, require_linux
from stackgen.features.rehearse.result import Rehearsals
from stackgen.features.rehearse.stages import Watcher
from stackgen.model.selection import Selection
from stackgen.output.baseline import Baseline, NoOutput
from stackgen.output.change import ClusterChange, Sides
from stackgen.output.changeset import compare
from stackgen.output.folder import Delta
from stackgen.output.location import output_folder
from stackgen.output.revision import AtRevision


class Options(NamedTuple):
    selection: Selection = Selection()
    base: str | None = "HEAD"  # None for empty clusters
    output: Path | None = None
    sample: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    keep: bool = False


class Group(NamedTuple):
    changed: tuple[str, ...]
    clusters: list[str]


@contextmanager
def rehearsing(root: Path, options: Options, watcher: Watcher) -> Iterator[tuple[Rehearsals, Plane | None]]:
    """Rehearses the change from the output at the base to what the inputs, and their rollouts, lead to.

    With `keep`, the control plane is up for the length of the block.
    """
    require_linux()
    compiler = Compiler.load(DiskFiles(root), options.selection)
    compiler.problems.raise_errors()
    fleet = compiler.fleet
    output = output_folder(root, options.output, fleet.output)
    baseline: Baseline = NoOutput(output)
    if options.base:
        baseline = AtRevision.load(output, options.base, root=None if options.output else root)
    preview, rollouts = at_targets(fleet, followers(fleet, Problems()) if fleet.states else {})
    compiler = compiler.using(preview.fleet)
    groups = distinct_changes(compiler, baseline, watcher)
    chosen = sample_of(groups, options.sample)
    if options.keep and len(chosen) > 1:
        names = join_names([group.clusters[0] for group in chosen], 10)
        raise InputError(f"--keep keeps one control plane, and {names} each need one", hint="add --cluster")
    found = Rehearsals(base=getattr(baseline, "commit", None) or "", rollouts=rollouts)
    found.left_out = sorted(name for group in groups if group not in chosen for name in group.clusters)
    with ExitStack() as running:
        plane = None
        for group in chosen:
            change = read_change(compiler, baseline, group.clusters[0], watcher)
            result, plane = rehearse_change(change, group.clusters, options.timeout, watcher, running)
            found.results.append(result)
            if options.keep:
                result.kubeconfig = str(plane.kubeconfig)
            else:
                running.close()
        yield found, plane if options.keep else None


def fingerprint(change: Change) -> str:
    """Returns what is equal for changes that one rehearsal can stand for."""
    plan = change.built.plan
    return change.fingerprint(
        nearest(pinned_versions(), plan.cluster.kubernetes).version, str(plan.flux_version)
    )


def read_change(compiler: Compiler, baseline: Baseline, cluster: str, reporter: Reporter) -> Change:
    """Returns the change of a cluster that has one."""
    found = compare(compiler, baseline, reporter, only=[cluster], review=_reader(compiler), deep=False)
    change: Change = found.clusters[0].review
    return change


def _reader(compiler: Compiler) -> Callable[[ClusterChange, Sides], Change | None]:
    def read(compared: ClusterChange, sides: Sides) -> Change | None:
        folder, old, new, _, built = sides
        if not new or not built or not compared.delta:
            return None
        return Change.read(compiler.fleet, built, new, folder.tree() if old else {}, old)

    return read


def distinct_changes(compiler: Compiler, baseline: Baseline, watcher: Reporter) -> list[Group]:
    """Returns the clusters whose addons change, in groups that one rehearsal can stand for.

    A group's first cluster has the most addons, and so the most for the change to meet.
    """
    read = _reader(compiler)

    def review(compared: ClusterChange, sides: Sides) -> tuple[str, tuple[str, ...], int] | None:
        change, compared.delta = read(compared, sides), Delta()
        if not change or not change.changed:
            return None
        return fingerprint(change), tuple(change.changed), len(change.new.inputs)

    found = compare(compiler, baseline, watcher, review=review, deep=False, doing="Comparing").clusters
    groups: dict[str, Group] = {}
    for compared in sorted((each for each in found if each.review), key=lambda each: -each.review[2]):
        key, changed, _ = compared.review
        groups.setdefault(key, Group(changed, [])).clusters.append(compared.cluster)
    return sorted(groups.values(), key=lambda group: group.clusters[0])


def sample_of(groups: list[Group], size: int | None) -> list[Group]:
    """Picks the groups that cover the most changed addons, and then the most clusters."""
    if not size or size >= len(groups):
        return groups
    chosen, covered, left = [], set[str](), [*groups]
    for _ in range(size):
        chosen.append(
            best := max(left, key=lambda group: (len(set(group.changed) - covered), len(group.clusters)))
        )
        covered.update(best.changed)
        left.remove(best)
    return chosen
