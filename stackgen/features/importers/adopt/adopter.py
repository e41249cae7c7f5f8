"""Take each cluster's hand-over one step further, if it has followed the last."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.kube.kubeconfig import Kubeconfig, kubeconfig_paths
from stackgen.adapters.kube.reader import Reader
from stackgen.base.errors import InputError, join_names
from stackgen.features.importers.adopt.advance import advance
from stackgen.features.importers.adopt.evidence import Seen
from stackgen.features.importers.adopt.finish import finish
from stackgen.features.importers.adopt.handover import Handover
from stackgen.features.importers.adopt.patches import Edits
from stackgen.features.importers.adopt.step import Step
from stackgen.features.importers.flux.follow import follow
from stackgen.features.importers.flux.importer import build_fleet, existing_fleet
from stackgen.features.importers.flux.old import OldCluster
from stackgen.features.importers.flux.repository import Request, files_of, read_clusters, real_kustomize
from stackgen.model.report import Verdict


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
            elif step := advance(handovers[name], seen, checkout, root):
                steps[name] = step
            else:
                ready.append((handovers[name], seen))
        steps |= finish(ready, checkout, files) if ready else {}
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
