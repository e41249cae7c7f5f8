"""What the inputs render to now, against the output committed at a revision."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter, map_batches
from stackgen.base.errors import InputError, Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.digest import Edits, digest_of_change, digest_of_edits
from stackgen.model.files import FileTree, TreeFiles
from stackgen.model.layout import ADDONS_FILE, STATE_FILE, cluster_in
from stackgen.model.loss import ConsentStatus, Loss
from stackgen.model.plan import ClusterPlan
from stackgen.model.selection import Selection
from stackgen.output.diff.changes import FLAGS, AddonChange, Flag, FleetPlan, Notice
from stackgen.output.diff.cluster import cluster_changes
from stackgen.output.diff.grouping import Labels, group_changes
from stackgen.output.guard.allow_removal import apply_consents, mark_consents_used
from stackgen.output.guard.hubs import folder_losses
from stackgen.output.guard.losses import find_losses
from stackgen.output.guard.order import order_hazards
from stackgen.output.guard.reach import outside_rollouts, skipped_waves
from stackgen.output.guard.wording import change_text, effect_text, headline
from stackgen.output.state.cluster_state import (
    ClusterState,
    distrust,
    dump_cluster_state,
    parse_cluster_state,
)
from stackgen.output.state.damage import lacks_addons
from stackgen.output.state.derive import state_of
from stackgen.output.state.recover import recover
from stackgen.output.state.revision import Revision


@dataclass
class _Result:
    folder: str
    problems: list[Problem] = field(default_factory=list)
    digest: str = ""  # empty if nothing changes
    changes: list[AddonChange] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    flags: list[tuple[str, Flag]] = field(default_factory=list)
    subscribed: list[str] = field(default_factory=list)
    addons: list[str] = field(default_factory=list)  # those that stay

    @property
    def cluster(self) -> str:
        return cluster_in(self.folder)


@dataclass
class _Now:
    result: _Result
    files: FileTree = field(default_factory=dict)
    state: ClusterState | None = None
    plan: ClusterPlan | None = None


def plan(
    root: Path,
    selection: Selection,
    base: str,
    output: Path | None,
    reporter: Reporter,
    *,
    deep: bool = False,
) -> tuple[FleetPlan, Problems]:
    """The plan, and the warnings about the inputs."""
    compiler = Compiler.load(DiskFiles(root), selection)
    fleet = compiler.fleet
    revision = Revision(output or root / fleet.output, base)
    ours = (name for name, files in revision.folders.items() if STATE_FILE in files or ADDONS_FILE in files)
    removed = compiler.left_behind(ours)
    compiler.require_match(removed)
    folders = [*(cluster.folder for cluster in fleet.clusters.values()), *removed]
    results = map_batches(_Planner(compiler, revision, removed).compare, folders, "Planning", reporter)
    compiler.problems.add(problem for result in results for problem in result.problems)
    compiler.problems.raise_errors()

    labels = Labels({name: cluster.labels for name, cluster in fleet.clusters.items()})
    having: dict[str, set[str]] = {}
    changes: dict[str, list[AddonChange]] = {}
    for result in results:
        changes.setdefault(result.cluster, []).extend(result.changes)
        for addon in result.addons:
            having.setdefault(addon, set()).add(result.cluster)
    digests = {result.folder: result.digest for result in results if result.digest}
    changed = sorted(set(map(cluster_in, digests)))
    skipped = list(skipped_waves(fleet, {result.cluster: result.subscribed for result in results}))
    waves = [
        Notice("waves", "", "{where}", message, labels.where(names), strict)
        for _, message, names, strict in skipped
    ]
    inside = None
    if deep:
        from stackgen.features.deep.plan import changes_inside

        staying = [name for name in changed if name in fleet.clusters]
        inside = changes_inside(compiler, revision, staying, labels, reporter)
    return FleetPlan(
        revision.commit or "",
        digest_of_change(digests),
        len(changes),
        changed,
        _destructive((loss for result in results for loss in result.losses), labels),
        _flags(results, labels) + waves,
        group_changes(changes, having, labels),
        inside,
    ), compiler.problems


class _Planner:
    def __init__(self, compiler: Compiler, revision: Revision, going: list[str]) -> None:
        self._going = going
        self._compiler = compiler
        self._revision = revision

    def compare(self, folders: Iterable[str]) -> list[_Result]:
        """Blob ids say which files differ, so git is asked for only those, once for the batch."""
        clusters = [self._render(folder) for folder in folders]
        stale = [self._stale(now) for now in clusters]
        blobs = self._revision.read(blob for paths in stale for blob in paths.values() if blob)
        for now, paths in zip(clusters, stale, strict=True):
            if paths and not Problems(now.result.problems).failed:
                self._describe(
                    now, {p: (blobs.get(blob or ""), now.files.get(p)) for p, blob in paths.items()}
                )
        return [now.result for now in clusters]

    def _render(self, folder: str) -> _Now:
        cluster = self._compiler.fleet.clusters.get(cluster_in(folder))
        if not cluster or cluster.folder != folder:
            return _Now(_Result(folder))
        built, problems = self._compiler.compile(cluster.name)
        if not built:
            return _Now(_Result(folder, problems))
        state = mark_consents_used(state_of(built.rendered, built.plan), cluster.name, self._compiler.fleet)
        files = {**built.rendered.files, STATE_FILE: dump_cluster_state(state)}
        return _Now(_Result(folder, problems, addons=list(state["addons"])), files, state, built.plan)

    def _stale(self, now: _Now) -> dict[str, str | None]:
        committed = self._revision.folders.get(now.result.folder, {})
        paths: dict[str, str | None] = {
            path: blob for path, blob in committed.items() if path not in now.files
        }
        for path, content in now.files.items():
            if path not in committed or committed[path] != self._revision.blob_id(content):
                paths[path] = committed.get(path)
        return paths

    def _describe(self, now: _Now, edits: Edits) -> None:
        result = now.result
        old = self._old_memory(result.folder, edits[STATE_FILE][0]) if STATE_FILE in edits else now.state
        owned = {STATE_FILE, *(old["files"] if old else ()), *now.files}
        edits = {path: pair for path, pair in edits.items() if path in owned}
        if not edits or not (old or now.state):
            return
        result.digest = digest_of_edits(edits)
        result.changes = cluster_changes(edits, old, now.state, now.plan)
        result.flags = [(change.addon, flag) for change in result.changes for flag in change.flags]
        result.subscribed = outside_rollouts(old, now.state)
        result.addons = [name for name in result.addons if old and name in old["addons"]]
        if old and now.state and now.plan:
            result.losses = find_losses(old, now.state, now.plan)
            result.flags += [
                (name, Flag("order", f"{why}; {how}")) for name, why, how in order_hazards(old, now.state)
            ]
        elif old:
            result.losses = folder_losses(result.folder, old, self._compiler.fleet, self._going)
        result.losses = apply_consents(result.losses, old, now.state, self._compiler.fleet)

    def _old_memory(self, folder: str, stored: bytes | None) -> ClusterState | None:
        state = parse_cluster_state(stored, f"{folder}/{STATE_FILE}") if stored else None
        if (not state or lacks_addons(state)) and (committed := self._revision.folders.get(folder)):
            blobs = self._revision.read(committed.values())
            with suppress(InputError):
                files = TreeFiles({path: blobs.get(blob, b"") for path, blob in committed.items()})
                state = distrust(recover(files))
        return state


def _destructive(losses: Iterable[Loss], labels: Labels) -> list[Notice]:
    shared: dict[tuple[str, str, str, bool, ConsentStatus], list[str]] = {}
    for loss in losses:
        detail = f"{change_text(loss)}; {effect_text(loss)}"
        key = loss.addon, headline(loss), detail, loss.consent.state != "given", loss.consent
        shared.setdefault(key, []).append(loss.cluster)
    return [
        Notice("destructive", addon, summary, detail, labels.where(names), needs_consent, consent_status)
        for (addon, summary, detail, needs_consent, consent_status), names in sorted(
            shared.items(), key=lambda x: x[0][1].startswith("leaves")
        )
    ]


def _flags(results: list[_Result], labels: Labels) -> list[Notice]:
    shared: dict[tuple[int, str, Flag], list[str]] = {}
    for result in results:
        for addon, flag in result.flags:
            shared.setdefault((FLAGS.index(flag.kind), addon, flag), []).append(result.cluster)
    return [
        Notice(flag.kind, addon, f"{addon} on {{where}}", flag.message, labels.where(names))
        for (_, addon, flag), names in sorted(shared.items())
    ]
