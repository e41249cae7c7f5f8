"""Render, guard, write; then commit and push."""

from __future__ import annotations

import os
import random
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from stackgen.errors import InputError, Mark, OutsideError, Problems, RefusedError, some
from stackgen.gitrepo import push
from stackgen.gitrepo.checkout import Checkout, find_checkout, literal
from stackgen.gitrepo.commit import require_idle
from stackgen.guard.consent import check_patterns, require_consent
from stackgen.load.disk import FLEET_FILES, DiskFiles
from stackgen.model.digest import digest_of_change, digest_of_edits
from stackgen.model.lock import LOCK_FILE
from stackgen.model.selection import Selection
from stackgen.store.folder import ClusterFolder
from stackgen.store.lock import locked
from stackgen.workflows.build import Builder
from stackgen.workflows.parallel import Reporter, map_all
from stackgen.workflows.publish import commit_output, written_by_stackgen
from stackgen.workflows.survey import Change, Survey

_PUSH_ATTEMPTS = 8


@dataclass(frozen=True)
class RenderOptions:
    selection: Selection = field(default_factory=Selection)
    output: Path | None = None
    check: bool = False
    commit: bool = False
    push: bool = False
    expect: str | None = None
    allow_removal: tuple[str, ...] = ()


@dataclass
class Outcome:
    output: Path
    branch: str
    changes: list[Change]
    warnings: Problems
    commit: str | None = None
    pushed: bool = False


def render(root: Path, options: RenderOptions, reporter: Reporter) -> Outcome:
    check_patterns(options.allow_removal)
    folders = (root, options.output) if options.output else (root,)
    with locked(*folders, waiting=lambda: reporter.note("Waiting for another stackgen in this fleet")):
        for attempt in range(_PUSH_ATTEMPTS):
            outcome = _render_once(root, options, reporter)
            checkout = find_checkout(outcome.output)
            if not options.push or not checkout or not checkout.commit_id():
                return outcome
            tip = push.push(checkout, outcome.branch)
            if tip is None:
                outcome.pushed = True
                return outcome
            reporter.note(f"origin/{outcome.branch} has moved; rendering again from the newer inputs")
            push.catch_up(checkout, tip, partial(written_by_stackgen, checkout, outcome.output))
            if options.selection.narrows:
                reporter.note("Any unpushed output of other clusters is dropped; render those again")
            if (inputs := find_checkout(root)) and inputs.top != checkout.top:
                push.refresh(inputs)
            time.sleep(random.uniform(0, 0.25 * attempt))
    raise OutsideError(
        f"lost the race to push {_PUSH_ATTEMPTS} times", hint="run the jobs that push one at a time"
    )


def _render_once(root: Path, options: RenderOptions, reporter: Reporter) -> Outcome:
    builder = Builder(root, options.selection)
    output = _output_folder(root, options.output or root / builder.fleet.output, chosen=bool(options.output))
    checkout = _checkout_for(output, builder, options) if options.commit or options.push else None
    survey = Survey(builder, output, look_around=not options.output)
    changes = survey.run(reporter)
    outcome = Outcome(output, builder.fleet.repository.branch, changes, builder.problems)
    for change in changes:
        for path in change.delta.strays:
            mark = Mark(os.path.relpath(output / change.cluster / path, root))
            hint = "move it into an addon's manifests, or delete it"
            outcome.warnings.warn("stackgen didn't write this file, and Flux will apply it", mark, hint)
    if options.expect is not None:
        _require_digest(output, changes, options.expect)
    if options.check:
        return outcome
    try:
        require_consent((loss for change in changes for loss in change.losses), options.allow_removal)
    except RefusedError as error:
        error.problems += outcome.warnings  # they may say which change to make first
        raise
    if foreign := [
        f"{output.name}/{change.cluster}/{path}" for change in changes for path in change.delta.foreign
    ]:
        raise RefusedError(
            f"files that stackgen didn't write are in the way: {some(foreign)}", hint="move them"
        )
    _write(survey, changes, reporter)
    if checkout:
        outcome.commit = commit_output(checkout, output, changes, survey.history)
    return outcome


def _require_digest(output: Path, changes: list[Change], expected: str) -> None:
    edits = {
        c.cluster: digest_of_edits(ClusterFolder(output, c.cluster).edits(c.delta))
        for c in changes
        if c.delta
    }
    if (digest := digest_of_change(edits)) != expected:
        raise RefusedError(
            f"this change has the digest {digest}, not '{expected}'; nothing was written",
            hint="the inputs or the output have changed since the plan; review `stackgen plan` again",
        )


def _write(survey: Survey, changes: list[Change], reporter: Reporter) -> None:
    removed = [change for change in changes if change.status == "removed"]
    survey.history.note_removed([change.cluster for change in removed])
    others = [change for change in changes if change.delta and change.status != "removed"]
    # Removals go first: on some file systems a renamed `Prod` and `prod` are one folder.
    for group in (removed, others):
        map_all(lambda c: ClusterFolder(survey.output, c.cluster).apply(c.delta), group, "Writing", reporter)


def _output_folder(root: Path, output: Path, *, chosen: bool) -> Path:
    real, top = output.resolve(), root.resolve()
    if real == top or any(real.is_relative_to(top / name) for name in ("inventory", "stacks", ".git")):
        raise InputError(f"the output can't go in {output}", hint="give it a folder of its own")
    linked = real != Path(os.path.normpath(output))
    if not chosen and linked and not real.is_relative_to(DiskFiles(root).top):
        raise InputError(
            f"{output} follows a symlink out of the repository", hint="use --output to write elsewhere"
        )
    return real


def _checkout_for(output: Path, builder: Builder, options: RenderOptions) -> Checkout:
    checkout = find_checkout(output)
    if not checkout:
        raise OutsideError(
            f"{output} is not in a git repository", hint="run `git init`, or leave out --commit"
        )
    require_idle(checkout)
    if options.push:
        push.require_origin(checkout)
        inputs = find_checkout(builder.root)
        paths = (
            [
                f"{inputs.relative(builder.root)}{name}"
                for name in (*FLEET_FILES, "stacks", "inventory", LOCK_FILE)
            ]
            if inputs
            else []
        )
        if inputs and inputs.run("status", "--porcelain", "--", *map(literal, paths)):
            message = (
                "the output comes from inputs that are not committed, so the next render in CI will undo it"
            )
            builder.problems.warn(message, None, "commit the inputs, and push again")
    actual, expected = checkout.relative(output).rstrip("/") or ".", builder.fleet.repository.path
    if actual != expected:
        message = f"the output is committed under '{actual}', but Flux will look under '{expected}'"
        builder.problems.warn(message, builder.fleet.repository.mark, f"set repository.path to '{actual}'")
    return checkout
