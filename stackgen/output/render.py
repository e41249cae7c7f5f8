"""Render, guard, write; then commit and push."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from stackgen.adapters.disk.files import FLEET_FILES, DiskFiles
from stackgen.adapters.disk.observed import ObservedFiles
from stackgen.adapters.git import push
from stackgen.adapters.git.checkout import Checkout, find_checkout, literal
from stackgen.adapters.git.commit import require_idle
from stackgen.adapters.locking import repair, write_lock
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import ExternalError, InputError, Mark, RefusedError, join_names
from stackgen.compiler.load.config import INPUT_FOLDERS
from stackgen.compiler.pipeline import Compiler
from stackgen.model.digest import digest_of_change, digest_of_edits
from stackgen.model.lock import LOCK_FILE
from stackgen.model.loss import Loss
from stackgen.output.changeset import Change, Survey
from stackgen.output.delivery.branches import warn_of_switch
from stackgen.output.delivery.publish import (
    Outcome,
    RenderOptions,
    commit_output,
    until_pushed,
    written_by_stackgen,
)
from stackgen.output.folder import ClusterFolder
from stackgen.output.guard.consent import check_patterns, refuse_impossible, require_consent
from stackgen.output.guard.reach import skipped_waves
from stackgen.output.state.history import History


def render(root: Path, options: RenderOptions, reporter: Reporter) -> Outcome:
    def attempt() -> Outcome:
        rendering = Rendering(root, options, also=("rollouts",))
        outcome = rendering.prepare(reporter)
        if not options.check:
            rendering.write(outcome, reporter)
        if rendering.checkout:
            outcome.commit = commit_output(
                rendering.checkout, outcome.output, outcome.changes, rendering.history
            )
        return outcome

    check_patterns(options.allow_removal)
    with write_lock(root, options.output or root, note=reporter.note):
        return until_pushed(root, attempt, written_by_stackgen, options, reporter)


class Rendering:
    def __init__(self, root: Path, options: RenderOptions, also: tuple[str, ...] = ()) -> None:
        """`also` names more inputs that should be committed before a push."""
        self.root, files = root, ObservedFiles(DiskFiles(root))
        self.compiler = compiler = Compiler.load(
            files, options.selection, cached=not os.environ.get("STACKGEN_NO_CACHE")
        )
        self._options = options
        chosen = options.output or root / compiler.fleet.output
        self.output = _output_folder(root, chosen, chosen=bool(options.output))
        self.checkout = (
            _checkout_for(root, self.output, compiler, options, also)
            if options.commit or options.push
            else None
        )
        if self.checkout and options.push and History(self.output).may_hide_output():
            # The guard needs the history, and asks for consent if this fails.
            self.checkout.attempt("fetch", "--quiet", "--no-tags", "--unshallow", "origin")
        self._survey = Survey(
            root, files, compiler, self.output, look_around=not options.output, commits=bool(self.checkout)
        )
        self.history = self._survey.history

    def prepare(
        self,
        reporter: Reporter,
        only: list[str] | None = None,
        exempt: Callable[[Loss], bool] = lambda _: False,
    ) -> Outcome:
        """Render, and put the result to every guard. Nothing is written."""
        compiler, options = self.compiler, self._options
        changes = self._survey.run(reporter, only)
        to = compiler.fleet.repository
        outcome = Outcome(self.output, to.branch, changes, compiler.problems, to.branch_per_cluster)
        warn_of_switch(self.output, changes, outcome.warnings)
        for change in changes:
            for path in change.delta.strays:
                mark = Mark(os.path.relpath(self.output / change.folder / path, self.root))
                hint = "move it into an addon's manifests, or delete it"
                outcome.warnings.warn("stackgen didn't write this file, and Flux will apply it", mark, hint)
        if options.expect is not None:
            _require_digest(self.output, changes, options.expect)
        for _, message, _, strict in skipped_waves(
            compiler.fleet, {c.cluster: c.subscribed for c in changes}
        ):
            hint = "put it in a release, or narrow the command to one wave"
            if strict and not options.skip_waves and not options.check:
                raise RefusedError(f"{message}; nothing was written", hint=f"{hint}, or pass --skip-waves")
            outcome.warnings.warn(message, None, hint)
        if not options.check:
            refuse_impossible(loss for change in changes for loss in change.losses)
            self._require_consent(outcome, exempt)
        return outcome

    def _require_consent(self, outcome: Outcome, exempt: Callable[[Loss], bool]) -> None:
        try:
            require_consent(
                (x for c in outcome.changes for x in c.losses if not exempt(x)), self._options.allow_removal
            )
        except RefusedError as error:
            error.problems += outcome.warnings  # they may say which change to make first
            raise
        if foreign := [
            f"{self.output.name}/{c.folder}/{path}" for c in outcome.changes for path in c.delta.foreign
        ]:
            raise RefusedError(
                f"files that stackgen didn't write are in the way: {join_names(foreign)}", hint="move them"
            )

    def write(self, outcome: Outcome, reporter: Reporter) -> None:
        removed = [change for change in outcome.changes if change.status == "removed"]
        self.history.note_removed([change.folder for change in removed])
        others = [change for change in outcome.changes if change.delta and change.status != "removed"]
        # Removals go first: on some file systems a renamed `Prod` and `prod` are one folder.
        for group in (removed, others):
            map_all(lambda c: ClusterFolder(self.output, c.folder).apply(c.delta), group, "Writing", reporter)


def _require_digest(output: Path, changes: list[Change], expected: str) -> None:
    edits = {
        c.folder: digest_of_edits(ClusterFolder(output, c.folder).edits(c.delta)) for c in changes if c.delta
    }
    if (digest := digest_of_change(edits)) != expected:
        raise RefusedError(
            f"this change has the digest {digest}, not '{expected}'; nothing was written",
            hint="the inputs or the output have changed since the plan; review `stackgen plan` again",
        )


def _output_folder(root: Path, output: Path, *, chosen: bool) -> Path:
    real, top = output.resolve(), root.resolve()
    if real == top or any(real.is_relative_to(top / name) for name in INPUT_FOLDERS):
        raise InputError(f"the output can't go in {output}", hint="give it a folder of its own")
    linked = real != Path(os.path.normpath(output))
    if not chosen and linked and not real.is_relative_to(DiskFiles(root).top):
        raise InputError(
            f"{output} follows a symlink out of the repository", hint="use --output to write elsewhere"
        )
    return real


def _checkout_for(
    root: Path, output: Path, compiler: Compiler, options: RenderOptions, also: tuple[str, ...]
) -> Checkout:
    checkout = find_checkout(output)
    if not checkout:
        raise ExternalError(
            f"{output} is not in a git repository", hint="run `git init`, or leave out --commit"
        )
    repair(checkout)  # `output` may lead to a checkout of its own
    require_idle(checkout)
    if options.push:
        push.require_origin(checkout)
        inputs = find_checkout(root)
        paths = (
            [
                f"{inputs.relative(root)}{name}"
                for name in (*FLEET_FILES, "stacks", "inventory", LOCK_FILE, *also)
            ]
            if inputs
            else []
        )
        if inputs and inputs.run("status", "--porcelain", "--", *map(literal, paths)):
            message = (
                "the output comes from inputs that are not committed, so the next render in CI may undo it"
            )
            compiler.problems.warn(message, None, "commit the inputs, and push again")
    actual, expected = checkout.relative(output).rstrip("/") or ".", compiler.fleet.repository.path
    if actual != expected:
        message = f"the output is committed under '{actual}', but Flux will look under '{expected}'"
        compiler.problems.warn(message, compiler.fleet.repository.mark, f"set repository.path to '{actual}'")
    return checkout
