"""The steps after the fleet has taken over."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from stackgen.adapters.git.checkout import Checkout
from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.features.importers.adopt.advance import changed_files
from stackgen.features.importers.adopt.evidence import Seen
from stackgen.features.importers.adopt.handover import Handover, edited
from stackgen.features.importers.adopt.moves import Stage, is_protected
from stackgen.features.importers.adopt.patches import Edits, installed
from stackgen.features.importers.adopt.step import Step
from stackgen.features.importers.adopt.tidy import tidy
from stackgen.features.importers.flux.old import Key, files_read
from stackgen.model.files import inner_path
from stackgen.model.plan import identify


def finish(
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
            details = [*_automations(handover, edits), *_orphans(handover), *notes]
            steps[old.name] = Step("push", "removed what only the old owners read", details, listing | own)
        else:
            steps[old.name] = _unpatch(handover, seen, checkout, files, notes)
    return steps


def _unpatch(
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
            if not checkout.commit_id(commit) or changed_files(handover.old, checkout, commit):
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


def _automations(handover: Handover, edits: Edits) -> Iterator[str]:
    """Yields a reminder for each image automation that is still pointed at files which go."""
    applied = (x.data for addon in handover.built.rendered.addons.values() for x in addon.applied)
    for data in (data for data in applied if data["kind"] == "ImageUpdateAutomation"):
        folder = f"{inner_path(dig(data, 'spec', 'update', 'path'))}/".lstrip("/")
        if any(path.startswith(folder) for path in edits):
            yield f"point the spec.update.path of {identify(data)} at the markers in the fleet's inputs"


def _orphans(handover: Handover) -> Iterator[str]:
    for move in (move for move in handover.stages if not move.lives_on):
        if move.owner.spec.get("prune") is False or is_protected(move.item.data):
            yield f"Flux will not prune {move.identity}, which is no longer needed; delete it after the push"
