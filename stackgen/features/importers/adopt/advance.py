"""The steps up to the one in which the fleet takes over."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git import queries
from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.log import is_ancestor
from stackgen.base.errors import count, join_names
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.features.importers.adopt.evidence import Seen, not_reached
from stackgen.features.importers.adopt.handover import Handover
from stackgen.features.importers.adopt.moves import Stage, advanced
from stackgen.features.importers.adopt.obstacles import obstacle
from stackgen.features.importers.adopt.step import Step
from stackgen.features.importers.flux.old import OldCluster, files_read
from stackgen.model.selection import Selection


def advance(handover: Handover, seen: Seen, checkout: Checkout, root: Path) -> Step | None:
    """Returns the next step, or None once the fleet runs all that leaves the old repository."""
    if step := obstacle(handover, seen):
        return step
    if handover.repairs:
        return Step(
            "push", "brought the kustomization of the cluster's folder up to date", [], handover.repairs
        )
    if step := _behind(handover, seen, checkout):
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


def _behind(handover: Handover, seen: Seen, checkout: Checkout) -> Step | None:
    """Returns a step unless the bootstrap has applied the cluster's files as the checkout has them."""
    key = seen.key(handover.old.root)
    trouble = [text] if (text := seen.trouble(key)) else []
    if not (commit := seen.commit(key)):
        return Step("wait", f"{key} has applied no revision that names a commit", trouble)
    if not checkout.commit_id(commit):
        return Step("mend", f"the cluster runs commit {commit[:7]}, which this checkout lacks; pull it")
    if not (changed := changed_files(handover.old, checkout, commit)):
        return None
    if uncommitted := changed_files(handover.old, checkout, "HEAD"):
        return Step("push", "the checkout has changes that are not committed", [join_names(uncommitted, 8)])
    if not is_ancestor(checkout, commit, "HEAD"):
        return Step("mend", f"the cluster runs commit {commit[:7]}, which this branch lacks; pull it")
    if not queries.head_is_pushed(checkout):
        return Step("push", "the checkout has commits that are not pushed", [join_names(changed, 8)])
    return Step("wait", f"{key} is still on commit {commit[:7]}", trouble)


def changed_files(old: OldCluster, checkout: Checkout, commit: str) -> list[str]:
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
