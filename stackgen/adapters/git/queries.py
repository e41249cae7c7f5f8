"""Questions about a checkout's branches and files."""

from __future__ import annotations

import os
from collections.abc import Iterable

from stackgen.adapters.git.checkout import Checkout, literal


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


def changed_since(checkout: Checkout, commit: str) -> set[str]:
    """Returns the files in which the working copy differs from a commit, untracked ones included."""
    tracked = checkout.fields("diff", "--name-only", "--no-renames", "-z", commit, "--")
    return {*tracked, *checkout.fields("ls-files", "-z", "--others", "--exclude-standard")}


def files_in(checkout: Checkout, revision: str, folder: str) -> list[str]:
    """Returns the files below a folder at a revision, by their path in it; none if either is missing."""
    listed = checkout.attempt("ls-tree", "-r", "-z", "--name-only", f"{revision}:{folder}").output
    return os.fsdecode(listed).split("\0")[:-1]


def ignored_files(checkout: Checkout) -> set[str]:
    """Returns the untracked files that git ignores, by their path from the top."""
    return set(checkout.fields("ls-files", "-z", "--others", "--ignored", "--exclude-standard"))


def is_ignored(checkout: Checkout, path: str) -> bool:
    """Tells whether git would ignore a file at `path`."""
    return not checkout.attempt("check-ignore", "--quiet", f"./{path}").status


def is_shallow(checkout: Checkout) -> bool:
    return checkout.text("rev-parse", "--is-shallow-repository") == "true"


def exists_at(checkout: Checkout, revision: str, path: str) -> bool:
    """Tells whether a revision has a file or folder at `path`."""
    return not checkout.attempt("cat-file", "-e", f"{revision}:{path}").status


def reference_names(checkout: Checkout) -> list[str]:
    """Returns the short names of all branches and tags."""
    return checkout.text("for-each-ref", "--format=%(refname:short)").split()


def author_name(checkout: Checkout) -> str:
    """Returns the name that git would commit under, or empty text if it has none."""
    return checkout.attempt("var", "GIT_AUTHOR_IDENT").output.decode(errors="replace").partition(" <")[0]


def uncommitted(checkout: Checkout, paths: Iterable[str]) -> set[str]:
    """Returns the files at or below `paths` that differ from HEAD, untracked ones included."""
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return {entry[3:] for entry in checkout.fields(*status, "--", *map(literal, paths))}
