"""Clear away the lock files of a git that was killed while it worked for stackgen, and no others.

Such a git reads its input from a file in `.git`, which is locked for as long as anyone has it open. If the
file is still there and is not locked, that git is dead, and the file's time says when it began.
"""

from __future__ import annotations

import fcntl
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from stackgen.adapters.git.notes import dump_note
from stackgen.base.errors import ExternalError
from stackgen.model.inputs.formats import check_format

INDEX_COPY = "stackgen-index-"
_RUNNING = "stackgen-running-"
_USES_INDEX = "index"
_LONGEST_START = 60  # seconds until a git has taken its locks
_LONGEST_HOLD = 1  # seconds that a living git needs for a reference


class GitKilledError(ExternalError):
    """It had no chance to remove its lock files."""


@contextmanager
def traced_input(git_folder: Path, content: bytes, *, uses_index: bool) -> Iterator[IO[bytes]]:
    note = dump_note([_USES_INDEX] if uses_index else [])
    descriptor, name = tempfile.mkstemp(dir=git_folder, prefix=_RUNNING)
    killed = False
    try:
        with open(descriptor, "w+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(note + content)
            file.flush()
            file.raw.seek(len(note))
            yield file
    except (GitKilledError, KeyboardInterrupt):
        killed = True
        raise
    finally:
        if not killed:
            Path(name).unlink()


def clear_leftovers(git_folder: Path, note: Callable[[str], None]) -> None:
    """Removes the lock files of a git that was killed. No other stackgen may be at work here."""
    for trace in sorted(git_folder.glob(f"{_RUNNING}*")):
        with trace.open("rb") as file:
            check_format(file.readline().decode(errors="replace"), str(trace))
            uses_index = file.readline().split() == [_USES_INDEX.encode()]
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                note("Waiting for a git that an interrupted stackgen started")
                fcntl.flock(file, fcntl.LOCK_EX)
        for lock in _lock_files(git_folder, uses_index=uses_index):
            with suppress(FileNotFoundError):
                if _is_abandoned(lock, trace.stat().st_mtime):
                    lock.unlink()
                    note(f"Removed {lock}, which an interrupted run left behind")
        trace.unlink()
    for folder in git_folder.glob(f"{INDEX_COPY}*"):
        shutil.rmtree(folder, ignore_errors=True)


def _lock_files(git_folder: Path, *, uses_index: bool) -> list[Path]:
    pointer = git_folder / "commondir"  # a linked worktree shares the references
    shared = git_folder / pointer.read_text().strip() if pointer.is_file() else git_folder
    patterns = ("refs/**/*.lock", "reftable/*.lock", "objects/*.lock", "packed-refs.lock", "shallow.lock")
    found = [*git_folder.glob("*HEAD.lock"), *(file for each in patterns for file in shared.glob(each))]
    return [*found, git_folder / "index.lock"] if uses_index else found


def _is_abandoned(lock: Path, began: float) -> bool:
    made = lock.stat().st_mtime
    if made < began:
        return False
    if lock.name == "index.lock":
        message = lock.with_name("COMMIT_EDITMSG")  # `git commit -a` holds the index while its editor is open
        if made > began + _LONGEST_START or (message.exists() and message.stat().st_mtime >= made):
            return False
    time.sleep(min(max(made + _LONGEST_HOLD - time.time(), 0), _LONGEST_HOLD))
    return lock.stat().st_mtime == made
