"""Questions about a checkout's branches and files, for `init` and the importers."""

from __future__ import annotations

import os

from stackgen.adapters.git.checkout import Checkout


def current_branch(checkout: Checkout) -> str:
    """Returns the name of the branch that is checked out, or empty text if HEAD is detached."""
    return checkout.attempt("symbolic-ref", "--quiet", "--short", "HEAD").output.decode().strip()


def default_branch(checkout: Checkout) -> str:
    """Returns the default branch of `origin`, or empty text if the checkout doesn't know it."""
    head = checkout.attempt("symbolic-ref", "refs/remotes/origin/HEAD").output
    return os.fsdecode(head).strip().removeprefix("refs/remotes/origin/")


def head_is_pushed(checkout: Checkout) -> bool:
    """Tells whether a branch of `origin`, as it was last fetched, holds the commit that is checked out."""
    return bool(checkout.attempt("branch", "--remotes", "--contains", "HEAD", "--list", "origin/*").output)


def files_in(checkout: Checkout, revision: str, folder: str) -> list[str]:
    """Returns the files below a folder at a revision, by their path in it; none if either is missing."""
    listed = checkout.attempt("ls-tree", "-r", "-z", "--name-only", f"{revision}:{folder}").output
    return os.fsdecode(listed).split("\0")[:-1]


def ignored_files(checkout: Checkout) -> set[str]:
    """Returns the untracked files that git ignores, by their path from the top."""
    return set(checkout.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard"))
