"""Put a change set to every guard. `plan` and `render` both do, so they refuse the same changes."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from stackgen.base.errors import Mark, Problem, RefusedError, join_names
from stackgen.model.digest import digest_of_change, digest_of_edits
from stackgen.model.loss import Loss
from stackgen.output.changeset import ChangeSet
from stackgen.output.guard.consent import refuse_impossible, require_consent
from stackgen.output.guard.reach import SkippedWaves, skipped_waves
from stackgen.output.options import RenderOptions

_WAVES_HINT = "put it in a release, or narrow the command to one wave"


def enforce(changes: ChangeSet, options: RenderOptions, exempt: Callable[[Loss], bool]) -> None:
    """Raises RefusedError unless the change may be written. Under `check`, only `expect` is enforced."""
    if options.expect is not None:
        _require_digest(changes, options.expect)
    if options.check:
        return
    if not options.skip_waves:
        refuse_skipped_waves(changes)
    refuse_impossible(changes.losses())
    try:
        require_consent((loss for loss in changes.losses() if not exempt(loss)), options.allow_removal)
    except RefusedError as error:
        error.problems += changes.warnings  # they may say which change to make first
        raise
    if foreign := files_in_the_way(changes):
        raise RefusedError(
            f"files that stackgen didn't write are in the way: {join_names(foreign)}", hint="move them"
        )


def refuse_skipped_waves(changes: ChangeSet) -> None:
    """Raises if the change reaches several waves of a stack that is `strict`."""
    for skipped in waves_skipped_by(changes):
        if skipped.strict:
            raise RefusedError(
                f"{skipped.message}; nothing was written", hint=f"{_WAVES_HINT}, or pass --skip-waves"
            )


def waves_skipped_by(changes: ChangeSet) -> list[SkippedWaves]:
    reached = {change.cluster: change.subscribed for change in changes.clusters}
    addons = {addon for change in changes.clusters if change.subscribed for addon in change.unreleased}
    return [found] if (found := skipped_waves(changes.fleet, reached, addons)) else []


def files_in_the_way(changes: ChangeSet) -> list[str]:
    """Lists other people's files that the change would overwrite."""
    output = changes.baseline.output.name
    return [
        f"{output}/{change.folder}/{path}" for change in changes.clusters for path in change.delta.foreign
    ]


def warn_of_risks(changes: ChangeSet, root: Path) -> None:
    """Adds warnings about an order that matters, stray files that Flux applies, and skipped waves."""
    warnings = changes.warnings
    for change in changes.clusters:
        for addon, why, how in change.hazards:
            warnings.append(Problem(f"{addon}: {why}", None, how, change.cluster, addon, warning=True))
        for addon, gap in change.inside.gaps() if change.inside else ():
            message = f"{addon}: the guard can't see all of it: {gap.message}"
            warnings.append(Problem(message, None, gap.hint, change.cluster, addon, warning=True))
        for path in change.delta.strays:
            mark = Mark(os.path.relpath(changes.baseline.output / change.folder / path, root))
            hint = "move it into an addon's manifests, or delete it"
            warnings.warn("stackgen didn't write this file, and Flux will apply it", mark, hint)
    for skipped in waves_skipped_by(changes):
        warnings.warn(skipped.message, None, _WAVES_HINT)


def _require_digest(changes: ChangeSet, expected: str) -> None:
    edits = {
        change.folder: digest_of_edits(changes.baseline.folder(change.folder).edits(change.delta))
        for change in changes.clusters
        if change.delta
    }
    if (digest := digest_of_change(edits)) != expected:
        raise RefusedError(
            f"this change has the digest {digest}, not '{expected}'; nothing was written",
            hint="the inputs or the output have changed since the plan; review `stackgen plan` again",
        )
