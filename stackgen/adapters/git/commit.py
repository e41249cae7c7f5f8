"""Commit some files, and leave whatever else is staged or edited as it is."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from typing import NamedTuple

from stackgen.adapters.git.checkout import Checkout, literal
from stackgen.adapters.git.leftovers import INDEX_COPY
from stackgen.base.errors import ExternalError

TRAILER = "Stackgen-Command"
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Staged(NamedTuple):
    path: str
    before: str  # mode and id at HEAD


class Differences(NamedTuple):
    """The files in a folder of the working copy that may differ from HEAD, be they ignored or not."""

    paths: set[str]
    missing: set[str]
    unwatched: set[str]  # someone has told git not to look at them


def require_idle(checkout: Checkout) -> None:
    folder = checkout.git_path("HEAD").parent
    if any((folder / name).exists() for name in _UNFINISHED):
        raise ExternalError(
            f"a merge or rebase is under way in {checkout.top}", hint="finish or abort it first"
        )


def differences(checkout: Checkout, prefix: str) -> Differences:
    compare = ("diff-index", "-z", "--name-status", "--no-renames", _base(checkout), "--", literal(prefix))
    fields = checkout.fields(*compare)
    missing = {path for status, path in zip(fields[::2], fields[1::2], strict=True) if status == "D"}
    listed = checkout.fields("ls-files", "-z", "-v", "--cached", "--others", "--", literal(prefix))
    unwatched = {x[2:] for x in listed if x[0] in "hsS" and os.path.lexists(checkout.top / x[2:])}
    return Differences(
        {*fields[1::2], *unwatched, *(x[2:] for x in listed if x[0] == "?")}, missing, unwatched
    )


def watch_again(checkout: Checkout, paths: Iterable[str]) -> None:
    """Clears the marks with which git would commit some files' old content beside the others' new."""
    listing = os.fsencode("".join(f"{path}\0" for path in paths))
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if listing else ():
        checkout.run("update-index", option, "-z", "--stdin", stdin=listing)


def staged_and_gone(checkout: Checkout, prefix: str) -> list[str]:
    """Returns the files under `prefix` that only the index has."""
    added = ("diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A")
    paths = checkout.fields(*added, _base(checkout), "--", literal(prefix))
    return [path for path in paths if not os.path.lexists(checkout.top / path)]


def _base(checkout: Checkout) -> str:
    return checkout.commit_id() or checkout.text("hash-object", "-t", "tree", "--stdin")


def stage(checkout: Checkout, paths: Collection[str]) -> list[Staged]:
    """Stage the paths, even ignored ones, and list all that is staged."""
    listing = os.fsencode("".join(f"{path}\0" for path in paths))
    checkout.run(
        "-c",
        "core.autocrlf=false",
        "update-index",
        "--add",
        "--remove",
        "--replace",
        "-z",
        "--stdin",
        stdin=listing,
    )
    fields = checkout.fields(
        "diff-index", "--cached", "--raw", "--no-abbrev", "--no-renames", "-z", _base(checkout), "--"
    )
    entries = zip((header[1:].split() for header in fields[::2]), fields[1::2], strict=True)
    return [Staged(path, f"{header[0]} {header[2]}") for header, path in entries]


def commit_except(checkout: Checkout, others: list[Staged], message: str) -> str:
    """Commit from a copy of the index without the `others`. Hooks and signing work as usual."""
    index = checkout.git_path("index")
    with tempfile.TemporaryDirectory(dir=index.parent, prefix=INDEX_COPY) as folder:
        env = {"GIT_INDEX_FILE": shutil.copy2(index, folder), **checkout.identity}
        undo = os.fsencode("".join(f"{entry.before}\t{entry.path}\0" for entry in others))
        checkout.run("update-index", "-z", "--index-info", stdin=undo, env=env)
        hint = "the output is written; fix that and run the command again"
        checkout.run(
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file=-",
            stdin=message.encode(),
            env=env,
            hint=hint,
        )
    return checkout.text("rev-parse", "HEAD")
