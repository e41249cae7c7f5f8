"""The one way in which commands write: under the lock, and only once everything has been checked."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from stackgen.adapters.disk.atomic import InputWrites, write_file
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import ExternalError
from stackgen.output.changeset import ChangeSet
from stackgen.output.delivery.branches import warn_of_switch
from stackgen.output.delivery.modes import delivery_for
from stackgen.output.delivery.published import Published
from stackgen.output.edit import Edit
from stackgen.output.enforce import enforce, warn_of_risks
from stackgen.output.guard.consent import check_patterns
from stackgen.output.options import RenderOptions
from stackgen.output.partial import marking_partial
from stackgen.output.workspace import Workspace

E = TypeVar("E", bound=Edit)

_ATTEMPTS = 8


@dataclass(frozen=True)
class Outcome(Generic[E]):
    edit: E
    changes: ChangeSet
    published: Published


def transact(
    root: Path,
    options: RenderOptions,
    editor: Callable[[Workspace], E],
    reporter: Reporter,
    *,
    lenient: bool = False,
) -> Outcome[E]:
    """Makes the edit that `editor` returns, and brings the output up to date with it.

    After a lost push race it starts again from what the other side pushed, and asks `editor` anew.
    """
    check_patterns(options.allow_removal)
    with write_lock(root, options.output or root, note=reporter.note):
        for attempt in range(_ATTEMPTS):
            work = Workspace.load(root, options, reporter, lenient=lenient)
            delivery = delivery_for(work)
            delivery.check()
            edit = editor(work)
            changes = edit.changes or work.compare()
            warn_of_switch(changes)
            warn_of_risks(changes, root)
            enforce(changes, options, edit.exempt)
            if not options.check:
                write(work, edit, changes)
            if isinstance(result := delivery.publish(changes, edit), Published):
                return Outcome(edit, changes, result)
            delivery.catch_up(result, edit)
            time.sleep(random.uniform(0, 0.25 * attempt))
    raise ExternalError(
        f"lost the race to push {_ATTEMPTS} times", hint="run the jobs that push one at a time"
    )


@contextmanager
def changing_inputs(root: Path, note: Callable[[str], None] = lambda _: None) -> Iterator[InputWrites]:
    """Runs a transaction on the inputs alone, which leaves the output for a later render.

    The block collects its writes, and they are made only if it ends without an error.
    """
    with write_lock(root, note=note):
        yield (writes := InputWrites())
        writes.apply(root)


def write(work: Workspace, edit: Edit, changes: ChangeSet) -> None:
    """Writes the edit's files, and then the output. After a crash, the next run sees that it is behind."""
    files, baseline = work.compiler.files, work.baseline
    for path, content in edit.files.items():
        if not files.is_file(path) or files.read(path) != content:
            write_file(work.root / path, content)
    removed = [change for change in changes.clusters if change.status == "removed"]
    baseline.history.note_removed([change.folder for change in removed])
    others = [change for change in changes.clusters if change.delta and change.status != "removed"]
    # Removals go first: on some file systems a renamed `Prod` and `prod` are one folder.
    with marking_partial(work, changes):
        for group in (removed, others):
            map_all(
                lambda change: baseline.folder(change.folder).apply(change.delta),
                group,
                "Writing",
                work.reporter,
            )
