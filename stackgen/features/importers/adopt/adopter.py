"""Take each cluster's hand-over one step further, if it has followed the last."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.kube.kubeconfig import Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.base.errors import InputError, count, join_names
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.features.importers.adopt.evidence import Seen, not_reached
from stackgen.features.importers.adopt.handover import Handover, edited
from stackgen.features.importers.adopt.moves import Stage, advanced, is_protected
from stackgen.features.importers.adopt.patches import Edits, installed
from stackgen.features.importers.adopt.tidy import tidy
from stackgen.features.importers.flux.follow import follow
from stackgen.features.importers.flux.importer import build_fleet, existing_fleet
from stackgen.features.importers.flux.old import Key, OldCluster, files_read
from stackgen.features.importers.flux.repository import Request, files_of, read_clusters, real_kustomize
from stackgen.model.files import inner_path
from stackgen.model.flux_versions import OLDEST, dotted
from stackgen.model.report import Verdict
from stackgen.model.selection import Selection

Next = Literal["push", "render", "connect", "wait", "mend", "done"]


@dataclass
class Step:
    """What one run did for a cluster, and what its user does next."""

    next: Next
    message: str
    details: list[str] = field(default_factory=list)
    edits: Edits = field(default_factory=dict)


def adopt(
    start: Path, request: Request, kubeconfig: str | None, seconds: float, dry_run: bool
) -> dict[str, Step]:
    """Reads the clusters, makes the edits that are safe now in the old checkout, and returns their steps."""
    root, top = existing_fleet(start), request.repository.resolve()
    if not (checkout := find_checkout(top)) or checkout.top != top:
        hint = "give the top of a clone of the repository that Flux follows"
        raise InputError(f"{request.repository} is not the top of a git checkout", hint=hint)
    contexts, files = Kubeconfig.load(kubeconfig_paths(kubeconfig)), files_of(top)
    with real_kustomize() as run:
        olds = read_clusters(request, run)
        _check_apart(olds)
        handovers = {
            old.name: Handover.read(
                old,
                built,
                files,
                partial(follow, name=old.name, path=old.path, sources=request.sources, run=run),
                run,
            )
            for old, built in zip(olds, build_fleet(root, olds), strict=True)
        }
        looks = Reader().read_all(
            list(handovers),
            lambda name: contexts.context(handovers[name].built.plan.cluster.context),
            lambda name, connection: Seen.read(connection, handovers[name].old, handovers[name].stages),
            seconds,
        )
        steps, ready = dict[str, Step](), list[tuple[Handover, Seen]]()
        for name, seen in sorted(looks):
            if isinstance(seen, Verdict):
                steps[name] = Step("mend", "the cluster can't be read", [f"{seen.message}; {seen.hint}"])
            elif step := _before_tidying(handovers[name], seen, checkout, root):
                steps[name] = step
            else:
                ready.append((handovers[name], seen))
        steps |= _tidied(ready, checkout, files) if ready else {}
    for step in steps.values():
        step.edits = {path: content for path, content in step.edits.items() if files.get(path) != content}
    if not dry_run:
        _write(top, {path: content for step in steps.values() for path, content in step.edits.items()})
    return dict(sorted(steps.items()))


def _check_apart(olds: list[OldCluster]) -> None:
    for old in olds:
        if len(names := [other.name for other in olds if other.path == old.path]) > 1:
            hint = "give each a folder of its own, so that none is taken along by another's steps"
            raise InputError(f"{join_names(names)} share the folder {old.path}", hint=hint)


def _before_tidying(handover: Handover, seen: Seen, checkout: Checkout, root: Path) -> Step | None:
    """Returns the next step, or None once the fleet runs all that leaves the old repository."""
    if step := _obstacle(handover, seen) or _behind(handover, seen, checkout):
        return step
    if missing := list(dict.fromkeys(not_reached(seen, handover.stages))):
        return Step("wait", "the last step has not reached the cluster", missing)
    wanted = advanced(handover.stages)
    if moved := [move for move, stage in wanted.items() if stage is not handover.stages[move]]:
        objects = count(len(moved), "object")
        if wanted[moved[0]] is Stage.PROTECTED:
            message = f"annotated {objects} with `prune: disabled`; don't render this cluster yet"
        else:
            message = f"released {objects}, which will go on running with no owner"
        return Step(
            "push", message, [join_names([str(x.identity) for x in moved], 8)], handover.edits(wanted)
        )
    return _take_over(handover, seen, root)


def _obstacle(handover: Handover, seen: Seen) -> Step | None:
    old, key = handover.old, seen.key(handover.old.root)
    if (
        key not in seen.kustomizations
        or inner_path(dig(seen.kustomizations[key], "spec", "path")) != old.path
    ):
        advice = f"check --cluster-path, and the context '{handover.built.plan.cluster.context}'"
        return Step(
            "mend", f"the cluster has no Kustomization {key} that applies {old.path or '.'}", [advice]
        )
    if not handover.built.rendered.addons:
        return Step("mend", "the fleet has no addon for this cluster", ["run `stackgen import flux` first"])
    if (version := old.bootstrap.version) and version < OLDEST:
        return Step("mend", f"upgrade Flux from {dotted(version)} to {dotted(OLDEST)} first")
    frozen = (x for x in old.units.values() if x.suspended_by and x.key in seen.kustomizations)
    if found := [f"{x.key}, under {x.ancestors[0].key}" for x in frozen if x.key in handover.choice.moved]:
        return Step("mend", "a suspended parent can't let go of these; resume it, and import again", found)
    differences = [
        f"{subject}: {message}"
        for owner, subject, message in handover.comparison.differences
        if not (seen.is_taken_over(owner, handover.root) if owner else handover.root in seen.kustomizations)
    ]
    if differences:
        return Step("mend", "the fleet does not apply what the old repository does", differences)
    return None


def _behind(handover: Handover, seen: Seen, checkout: Checkout) -> Step | None:
    """Returns a step unless the bootstrap has applied the cluster's files as the checkout has them."""
    key = seen.key(handover.old.root)
    trouble = [text] if (text := seen.trouble(key)) else []
    if not (commit := seen.commit(key)):
        return Step("wait", f"{key} has applied no revision that names a commit", trouble)
    if not checkout.commit_id(commit):
        return Step("mend", f"the cluster runs commit {commit[:7]}, which this checkout lacks; pull it")
    if not (changed := _changed(handover.old, checkout, commit)):
        return None
    if uncommitted := _changed(handover.old, checkout, "HEAD"):
        return Step("push", "the checkout has changes that are not committed", [join_names(uncommitted, 8)])
    if not queries.is_ancestor(checkout, commit):
        return Step("mend", f"the cluster runs commit {commit[:7]}, which this branch lacks; pull it")
    if not queries.head_is_pushed(checkout):
        return Step("push", "the checkout has commits that are not pushed", [join_names(changed, 8)])
    return Step("wait", f"{key} is still on commit {commit[:7]}", trouble)


def _changed(old: OldCluster, checkout: Checkout, commit: str) -> list[str]:
    """Returns the files that a cluster could read, and in which the checkout differs from `commit`."""
    read = set(files_read(old))
    folders = {old.path, *(x.build.folder for x in old.units.values() if x.build and x.reads_in_place)}
    return sorted(
        path
        for path in queries.changed_since(checkout, commit)
        if path in read
        or (not old.path and "/" not in path)
        or path.startswith(tuple(f"{x}/" for x in folders))
    )


def _take_over(handover: Handover, seen: Seen, root: Path) -> Step | None:
    cluster = handover.built.plan.cluster
    keys = [unit.key for unit in handover.choice.taken if not unit.suspended_by]
    if handover.root not in seen.kustomizations:
        sync = os.path.relpath(
            root / Compiler.load(DiskFiles(root), Selection()).fleet.output / cluster.folder / "sync.yaml"
        )
        commands = [
            "stackgen render --commit --push",
            shlex.join(["kubectl", "--context", cluster.context, "apply", "-f", sync]),
        ]
        return Step(
            "connect", "the old owners have let go; render the fleet, and connect the cluster", commands
        )
    if waiting := [str(key) for key in keys if not seen.is_taken_over(key, handover.root)]:
        details = ["stackgen render --commit --push", *filter(None, [seen.trouble(handover.root)])]
        return Step("render", f"the fleet has yet to take over {join_names(waiting)}", details)
    running = (key for key in keys if not dig(seen.kustomizations[key], "spec", "suspend"))
    if troubles := list(filter(None, map(seen.trouble, running))):
        return Step("wait", "the fleet has taken over, but not all is ready", troubles)
    return None


def _tidied(
    ready: list[tuple[Handover, Seen]], checkout: Checkout, files: Mapping[str, bytes]
) -> dict[str, Step]:
    """Deletes the old files of all these clusters together, or else removes the patches that are spent."""
    live = {
        f"Kustomization {key} in {handover.old.name}": data
        for handover, seen in ready
        for key, data in seen.kustomizations.items()
        if key not in handover.old.units and key != seen.key(handover.old.root)
        if not (commit := seen.commit(key))
        or checkout.commit_id(commit)  # or else it reads another repository
    }
    edits, kept = tidy([handover for handover, _ in ready], live)
    notes = list(_kept(kept))
    steps = {}
    for handover, seen in ready:
        old = handover.old
        if edits:
            listing = installed(old, handover.patches, edited(old.repository, edits))
            read = files_read(old)
            own = {x: text for x, text in edits.items() if x not in listing and (x in read or text)}
            details = [*notes, *_orphans(handover)]
            steps[old.name] = Step("push", "removed what only the old owners read", details, listing | own)
        else:
            steps[old.name] = _finish(handover, seen, checkout, files, notes)
    return steps


def _finish(
    handover: Handover, seen: Seen, checkout: Checkout, files: Mapping[str, bytes], notes: list[str]
) -> Step:
    """Leaves only the patches for what is still listed.

    A parent whose source lags would apply its old children again without them, and then prune those.
    """
    edits = handover.edits(dict.fromkeys(handover.stages, Stage.DROPPED))
    if any(files.get(path) != content for path, content in edits.items()):
        for key in _patched_parents(handover, seen):
            commit = seen.commit(key)
            if not commit:
                return Step("done", f"the patches stay, as the source of {key} names no commit", notes)
            if not checkout.commit_id(commit) or _changed(handover.old, checkout, commit):
                trouble = list(filter(None, [seen.trouble(key)]))
                return Step("wait", f"{key} is still on commit {commit[:7]}", trouble)
        return Step("push", "removed the patches that are spent", list(_orphans(handover)), edits)
    if handover.stages:
        notes = [*notes, "the patches stay for what the old repository still lists; adopt its other readers"]
    return Step("done", "the fleet runs all that was imported", notes)


def _patched_parents(handover: Handover, seen: Seen) -> Iterator[Key]:
    for unit in handover.staying()[1:]:
        if len(dig(seen.kustomizations.get(unit.key), "spec", "patches") or ()) > len(
            unit.spec.get("patches") or ()
        ):
            yield unit.key


def _kept(readers: Mapping[str, str]) -> Iterator[str]:
    by_reader: dict[str, list[str]] = {}
    for path, reader in sorted(readers.items()):
        by_reader.setdefault(reader, []).append(path)
    return (f"kept for {reader}: {join_names(paths)}" for reader, paths in by_reader.items())


def _orphans(handover: Handover) -> Iterator[str]:
    for move in (move for move in handover.stages if not move.lives_on):
        if move.owner.spec.get("prune") is False or is_protected(move.item.data):
            yield f"Flux will not prune {move.identity}, which is no longer needed; delete it after the push"


def _write(top: Path, edits: Edits) -> None:
    """Makes the edits in order, and removes the folders that they leave empty."""
    for path, content in edits.items():
        if content is not None:
            write_file(top / path, content)
            continue
        (top / path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (top / folder).rmdir()
