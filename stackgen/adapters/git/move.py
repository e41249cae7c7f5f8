"""Move a checkout to another commit, such that the next run can finish the move if it is cut short."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stackgen.adapters.git.checkout import Checkout
from stackgen.adapters.git.notes import read_note, write_note
from stackgen.base.errors import join_names

_MOVING = "stackgen-moving"
_ABSENT, _SUBMODULE = "000000", "160000"


def move_to(checkout: Checkout, target: str, hint: str = "") -> None:
    """Edits stay. If one is in the way, it fails before anything has changed."""
    start = checkout.text("rev-parse", "HEAD")
    if start == target:
        return
    checkout.attempt("update-index", "-q", "--refresh")
    checkout.run("read-tree", "--dry-run", "-m", "-u", start, target, hint=hint)
    write_note(checkout.git_folder / _MOVING, [start, target])
    checkout.run("read-tree", "-m", "-u", start, target, hint="fix that and run the command again")
    _arrive(checkout, start, target)


def finish_move(checkout: Checkout, note: Callable[[str], None]) -> None:
    """Until then the inputs are a mixture of two commits, and must not be rendered."""
    commits = read_note(checkout.git_folder / _MOVING)
    if not commits:
        return
    if len(commits) != 2 or checkout.commit_id() != commits[0] or not checkout.commit_id(commits[1]):
        (checkout.git_folder / _MOVING).unlink()  # it is done, or someone has taken over
        return
    start, target = commits
    note(f"Finishing an interrupted update of the checkout to {target[:12]}")
    fields = checkout.fields("diff-tree", "-r", "-z", "--no-renames", start, target)
    entries = {path: header[1:].split() for header, path in zip(fields[::2], fields[1::2], strict=True)}
    blobs = checkout.read_blobs({blob for entry in entries.values() for blob in entry[2:4]})
    edited, wanted, index = [], [], []
    for path, (_, mode, old, new, _) in entries.items():
        index.append(f"{mode} {new}\t{path}")
        if _is_edited(checkout.top / path, blobs.get(old, b""), blobs.get(new, b"")):
            edited.append(path)
        elif mode == _ABSENT:
            _delete(checkout.top, path)
        elif mode != _SUBMODULE:
            wanted.append(path)
    checkout.run("update-index", "-z", "--index-info", stdin=_listing(index))
    checkout.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=_listing(wanted))
    _arrive(checkout, start, target)
    if edited:
        note(f"Kept your edits to {join_names(edited)}; `git diff` shows whether they undo someone else's")


def _arrive(checkout: Checkout, start: str, target: str) -> None:
    checkout.run("update-ref", "-m", "stackgen: catch up with origin", "HEAD", target, start)
    (checkout.git_folder / _MOVING).unlink()


def _is_edited(file: Path, old: bytes, new: bytes) -> bool:
    """Git leaves a file old, missing, new, or cut off."""
    if not file.is_symlink() and not file.is_file():
        return False
    content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
    return not any(text == old or new.startswith(text) for text in (content, content.replace(b"\r\n", b"\n")))


def _delete(top: Path, path: str) -> None:
    if (top / path).is_symlink() or (top / path).is_file():
        (top / path).unlink()
    for parent in Path(path).parents[:-1]:
        with suppress(OSError):
            (top / parent).rmdir()


def _listing(lines: list[str]) -> bytes:
    return os.fsencode("".join(f"{line}\0" for line in lines))
