"""Questions about the commits that lead to a revision."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stackgen.adapters.git.checkout import Checkout, literal
from stackgen.adapters.git.queries import is_shallow


class Commit(NamedTuple):
    id: str
    time: str  # the author's, in ISO 8601
    author: str
    message: str


def commits_saying(checkout: Checkout, pattern: str, path: str, revision: str = "HEAD") -> Iterator[Commit]:
    """Yields the commits that touch `path` and whose message matches `pattern`, oldest first."""
    log = ("log", "-z", "--reverse", "--no-show-signature", "--format=%H%n%aI%n%an%n%B")
    for entry in checkout.fields(*log, f"--grep={pattern}", revision, "--", literal(path)):
        yield Commit(*entry.split("\n", 3))


def last_commits(checkout: Checkout, revision: str, path: str, most: int) -> list[str]:
    """Returns the last commits that changed `path`, newest first."""
    return checkout.text("rev-list", f"-{most}", revision, "--", literal(path)).split()


def deleting_commits(checkout: Checkout, revision: str, prefix: str, name: str) -> dict[str, str]:
    """Returns, for each folder below `prefix`, the last commit that deleted its file `name`."""
    log = ("log", "-z", "--first-parent", "-m", "--no-renames", "--diff-filter=D", "--name-only")
    commits, commit = dict[str, str](), ""
    for entry in checkout.fields(
        *log, "--format=%H", "--no-show-signature", revision, "--", _named_below(prefix, name)
    ):
        if entry.endswith(name):
            commits.setdefault(entry.strip().removeprefix(prefix).removesuffix(f"/{name}"), commit)
        else:
            commit = entry.strip()
    return commits


def is_cut_off(checkout: Checkout, revision: str) -> bool:
    """Tells whether a shallow clone leaves out commits from before `revision`."""
    if not is_shallow(checkout):
        return False
    oldest = checkout.text("rev-list", "--first-parent", "--max-parents=0", revision, "--")
    return b"\nparent " in checkout.run("cat-file", "commit", oldest).partition(b"\n\n")[0]


def merge_base(checkout: Checkout, one: str, other: str) -> str:
    """Returns the newest commit that both revisions have."""
    return checkout.text("merge-base", one, other)


def first_parents(checkout: Checkout, revision: str, path: str | None = None) -> list[str]:
    """Returns the commits that a branch was at, oldest first; with a `path`, those that changed it."""
    paths = () if path is None else (literal(path),)
    return checkout.text("rev-list", "--first-parent", "--reverse", revision, "--", *paths).split()


def is_ancestor(checkout: Checkout, older: str, newer: str) -> bool:
    """Tells whether `newer` has `older`, or is it. A commit that the clone lacks is no ancestor."""
    return not checkout.attempt("merge-base", "--is-ancestor", older, newer).status


def describe(checkout: Checkout, commits: Sequence[str]) -> list[Commit]:
    """Returns these commits with their messages, in the same order."""
    log = ("log", "-z", "--no-walk=unsorted", "--stdin", "--no-show-signature", "--format=%H%n%aI%n%an%n%B")
    listed = checkout.run(*log, stdin="\n".join(commits).encode()) if commits else b""
    return [Commit(*entry.split("\n", 3)) for entry in os.fsdecode(listed).split("\0")[:-1]]


class FileChange(NamedTuple):
    commit: str
    time: str  # the committer's, in ISO 8601
    path: str
    blob: str | None  # none if the commit deleted it


def file_changes(
    checkout: Checkout, revisions: Sequence[str], prefix: str, name: str
) -> Iterator[FileChange]:
    """Yields each change to a file `name` below `prefix`. Those of one branch come newest first."""
    log = ("log", "-z", "--first-parent", "-m", "--root", "--raw", "--no-abbrev", "--no-renames", "--stdin")
    listed = checkout.run(
        *log,
        "--no-show-signature",
        "--format=%H %cI",
        "--",
        _named_below(prefix, name),
        stdin="\n".join(revisions).encode(),
    )
    fields, commit, time = iter(os.fsdecode(listed).split("\0")), "", ""
    for words in filter(None, map(str.split, fields)):
        if words[0].startswith(":"):
            yield FileChange(commit, time, next(fields), None if words[4] == "D" else words[3])
        else:
            commit, time = words


def _named_below(prefix: str, name: str) -> str:
    """Returns the pathspec for each file `name` at any depth below `prefix`."""
    return ":(glob)" + re.sub(r"[*?\[\\]", r"\\\g<0>", prefix) + f"**/{name}"
